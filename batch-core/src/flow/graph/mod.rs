//! A job's flow as vertices and edges, with its nested jobs laid open.

mod diagram;
mod text;

use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;
pub(crate) use text::text;

use super::{Arm, JobDefinition, Node, Unit};
use crate::step::StepDefinition;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shape {
    Start,
    /// A step or a pause.
    Call,
    Decision,
    /// The head of a `for`, or where a `split` or `partition` begins or ends.
    Junction,
    End,
    Fail,
}

#[derive(Serialize)]
pub(crate) struct Vertex {
    pub shape: Shape,
    /// For a call, its site.
    pub label: String,
    /// A chunk step's stages.
    pub stages: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Edge {
    pub from: usize,
    pub to: usize,
    pub label: String,
}

/// Vertices are in source order, so an edge that leads back closes a loop.
#[derive(Default, Serialize)]
pub(crate) struct Graph {
    pub vertices: Vec<Vertex>,
    pub edges: Vec<Edge>,
    /// Vertices that run side by side, so that any may start before any other.
    #[serde(skip)]
    together: Vec<Range<usize>>,
}

/// Edges that have yet to be given their end: where from, and their label.
type Loose = Vec<(usize, String)>;

/// Adds the body of one job to a graph.
struct BodyBuilder<'a> {
    graph: &'a mut Graph,
    job: &'a JobDefinition,
    /// What goes before the names of its sites.
    prefix: String,
    /// The ways out of the body, other than its last node.
    ended: Loose,
    failed: Loose,
    /// The head of each open `for`, and the breaks out of it.
    loops: Vec<(usize, Loose)>,
}

fn stages(step: &StepDefinition) -> Option<String> {
    let names: Vec<_> = (step.outline)().stages.into_iter().map(|stage| stage.name).collect();
    (!names.is_empty()).then(|| names.join(" → "))
}

impl Graph {
    pub fn of(job: &JobDefinition) -> Self {
        let mut graph = Self::default();
        let start = graph.add(Shape::Start, job.name, Loose::new());
        let (ended, failed) = graph.add_job(job, String::new(), leaving(start, ""));
        for (shape, label, loose) in
            [(Shape::End, "completed", ended), (Shape::Fail, "failed", failed)]
        {
            if !loose.is_empty() {
                graph.add(shape, label, loose);
            }
        }
        graph
    }

    /// The sites that may run with or after this one.
    pub fn sites_from(&self, site: &str) -> HashSet<&str> {
        let is_call = |index: &usize| self.vertices[*index].shape == Shape::Call;
        let mut open: Vec<_> = (0..self.vertices.len())
            .filter(is_call)
            .filter(|index| self.vertices[*index].label == site)
            .collect();
        let mut seen = HashSet::new();
        while let Some(vertex) = open.pop() {
            if seen.insert(vertex) {
                let out = self.edges.iter().filter(|edge| edge.from == vertex);
                let beside = self.together.iter().filter(|group| group.contains(&vertex));
                open.extend(out.map(|edge| edge.to).chain(beside.cloned().flatten()));
            }
        }
        seen.into_iter().filter(is_call).map(|index| &*self.vertices[index].label).collect()
    }

    fn add(&mut self, shape: Shape, label: impl Into<String>, loose: Loose) -> usize {
        self.vertices.push(Vertex { shape, label: label.into(), stages: None });
        self.connect(loose, self.vertices.len() - 1);
        self.vertices.len() - 1
    }

    fn connect(&mut self, loose: Loose, to: usize) {
        self.edges.extend(loose.into_iter().map(|(from, label)| Edge { from, to, label }));
    }

    /// Returns the edges by which the job completes, and those by which it fails.
    fn add_job(&mut self, job: &JobDefinition, prefix: String, loose: Loose) -> (Loose, Loose) {
        let (ended, failed, loops) = Default::default();
        let mut body = BodyBuilder { graph: self, job, prefix, ended, failed, loops };
        let last = body.add_nodes(job.nodes, loose);
        body.ended.extend(last);
        (body.ended, body.failed)
    }
}

impl BodyBuilder<'_> {
    fn add_nodes(&mut self, nodes: &[Node], mut loose: Loose) -> Loose {
        for node in nodes {
            let mut failed = Loose::new();
            loose = match node {
                Node::Call { site } => self.add_call(*site, loose, &mut failed),
                Node::Split { sites } => self.add_fork("split", sites, loose, &mut failed),
                Node::Partition { site, list } => {
                    self.add_fork(&format!("partition {list}"), &[*site], loose, &mut failed)
                }
                Node::Branch { subject, arms } => {
                    let decision = self.graph.add(Shape::Decision, *subject, loose);
                    let add_arm =
                        |arm: &Arm| self.add_nodes(arm.nodes, leaving(decision, arm.label));
                    arms.iter().flat_map(add_arm).collect()
                }
                Node::Each { list, body } => {
                    let head =
                        self.graph.add(Shape::Junction, format!("for each of {list}"), loose);
                    self.loops.push((head, leaving(head, "done")));
                    let again = self.add_nodes(body, leaving(head, "next"));
                    self.graph.connect(again, head);
                    self.loops.pop().unwrap_or_default().1
                }
                Node::Break { .. } | Node::Continue { .. } | Node::End | Node::Fail => {
                    self.leave(node, loose);
                    Loose::new()
                }
            };
            let is_handled = node.sites().iter().any(|site| self.job.sites[*site].handled);
            if is_handled { &mut loose } else { &mut self.failed }.extend(failed);
        }
        loose
    }

    fn leave(&mut self, node: &Node, loose: Loose) {
        let (Node::Break { depth } | Node::Continue { depth }) = node else {
            let exit = if matches!(node, Node::Fail) { &mut self.failed } else { &mut self.ended };
            return exit.extend(loose);
        };
        match (node, self.loops.iter_mut().nth_back(*depth)) {
            (Node::Break { .. }, Some((_, breaks))) => breaks.extend(loose),
            (_, Some((head, _))) => self.graph.connect(loose, *head),
            (_, None) => {}
        }
    }

    fn add_call(&mut self, site: usize, loose: Loose, failed: &mut Loose) -> Loose {
        let name = format!("{}{}", self.prefix, self.job.site_name(site));
        let unit = self.job.sites[site].unit;
        if let Unit::Job(nested) = unit {
            let (ended, its_failed) = self.graph.add_job(nested, format!("{name}/"), loose);
            failed.extend(its_failed);
            return ended;
        }
        let vertex = self.graph.add(Shape::Call, name, loose);
        if let Unit::Step(step) = unit {
            self.graph.vertices[vertex].stages = stages(step);
        }
        leaving(vertex, "")
    }

    fn add_fork(&mut self, name: &str, sites: &[usize], loose: Loose, failed: &mut Loose) -> Loose {
        let fork = self.graph.add(Shape::Junction, name, loose);
        let ends = sites.iter().flat_map(|site| self.add_call(*site, leaving(fork, ""), failed));
        let ends = ends.collect();
        let join = self.graph.add(Shape::Junction, "join", ends);
        self.graph.together.push(fork..join);
        leaving(join, "")
    }
}

fn leaving(vertex: usize, label: &str) -> Loose {
    vec![(vertex, label.to_owned())]
}

#[cfg(test)]
mod tests;
