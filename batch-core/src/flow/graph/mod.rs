//! A job's flow as vertices and edges, with its nested jobs laid open.

mod diagram;
mod text;

use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;
pub(crate) use text::text;

use super::{JobDefinition, Node, Unit};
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

/// The ways out of the job that is being added, other than its last node.
#[derive(Default)]
struct Exits {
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
        let Exits { ended, failed, .. } = graph.add_job(job, "", leaving(start, ""));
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
                open.extend(
                    self.edges.iter().filter(|edge| edge.from == vertex).map(|edge| edge.to),
                );
                open.extend(
                    self.together.iter().filter(|group| group.contains(&vertex)).cloned().flatten(),
                );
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

    fn add_job(&mut self, job: &JobDefinition, prefix: &str, loose: Loose) -> Exits {
        let mut exits = Exits::default();
        let last = self.add_nodes(job, prefix, job.nodes, loose, &mut exits);
        exits.ended.extend(last);
        exits
    }

    fn add_nodes(
        &mut self,
        job: &JobDefinition,
        prefix: &str,
        nodes: &[Node],
        mut loose: Loose,
        exits: &mut Exits,
    ) -> Loose {
        for node in nodes {
            let mut failed = Loose::new();
            loose = match node {
                Node::Call { site } => self.add_call(job, prefix, *site, loose, &mut failed),
                Node::Split { sites } => {
                    self.add_together(job, prefix, "split", sites, loose, &mut failed)
                }
                Node::Partition { site, list } => self.add_together(
                    job,
                    prefix,
                    &format!("partition {list}"),
                    &[*site],
                    loose,
                    &mut failed,
                ),
                Node::Branch { subject, arms } => {
                    let decision = self.add(Shape::Decision, *subject, loose);
                    arms.iter()
                        .flat_map(|arm| {
                            self.add_nodes(
                                job,
                                prefix,
                                arm.nodes,
                                leaving(decision, arm.label),
                                exits,
                            )
                        })
                        .collect()
                }
                Node::Each { list, body } => {
                    let head = self.add(Shape::Junction, format!("for each of {list}"), loose);
                    exits.loops.push((head, leaving(head, "done")));
                    let again = self.add_nodes(job, prefix, body, leaving(head, "next"), exits);
                    self.connect(again, head);
                    exits.loops.pop().unwrap_or_default().1
                }
                Node::Break { .. } | Node::Continue { .. } | Node::End | Node::Fail => {
                    self.leave(node, loose, exits);
                    Loose::new()
                }
            };
            let is_handled = node.sites().iter().any(|site| job.sites[*site].handled);
            if is_handled { &mut loose } else { &mut exits.failed }.extend(failed);
        }
        loose
    }

    fn leave(&mut self, node: &Node, loose: Loose, exits: &mut Exits) {
        let mut loops = exits.loops.iter_mut().rev();
        match node {
            Node::Break { depth } => {
                loops.nth(*depth).into_iter().for_each(|(_, breaks)| breaks.extend(loose.clone()))
            }
            Node::Continue { depth } => loops
                .nth(*depth)
                .into_iter()
                .for_each(|(head, _)| self.connect(loose.clone(), *head)),
            Node::Fail => exits.failed.extend(loose),
            _ => exits.ended.extend(loose),
        }
    }

    fn add_call(
        &mut self,
        job: &JobDefinition,
        prefix: &str,
        site: usize,
        loose: Loose,
        failed: &mut Loose,
    ) -> Loose {
        let name = format!("{prefix}{}", job.site_name(site));
        let unit = job.sites[site].unit;
        if let Unit::Job(nested) = unit {
            let exits = self.add_job(nested, &format!("{name}/"), loose);
            failed.extend(exits.failed);
            return exits.ended;
        }
        let vertex = self.add(Shape::Call, name, loose);
        if let Unit::Step(step) = unit {
            self.vertices[vertex].stages = stages(step);
        }
        leaving(vertex, "")
    }

    fn add_together(
        &mut self,
        job: &JobDefinition,
        prefix: &str,
        label: &str,
        sites: &[usize],
        loose: Loose,
        failed: &mut Loose,
    ) -> Loose {
        let fork = self.add(Shape::Junction, label, loose);
        let ends = sites
            .iter()
            .flat_map(|site| self.add_call(job, prefix, *site, leaving(fork, ""), failed))
            .collect();
        let join = self.add(Shape::Junction, "join", ends);
        self.together.push(fork..join);
        leaving(join, "")
    }
}

fn leaving(vertex: usize, label: &str) -> Loose {
    vec![(vertex, label.to_owned())]
}

#[cfg(test)]
mod tests;
