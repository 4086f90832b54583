//! A job's flow as an indented outline.

use super::stages;
use crate::flow::{JobDefinition, Node, Unit};

pub(crate) fn text(job: &JobDefinition) -> String {
    let mut outline = TextBuilder(String::new());
    outline.line(0, job.name);
    outline.nodes(job, job.nodes, 1);
    outline.0
}

struct TextBuilder(String);

impl TextBuilder {
    fn line(&mut self, depth: usize, text: &str) {
        self.0.extend(["  ".repeat(depth).as_str(), text, "\n"]);
    }

    fn nodes(&mut self, job: &JobDefinition, nodes: &[Node], depth: usize) {
        for node in nodes {
            match node {
                Node::Call { site } => self.call(job, *site, depth),
                Node::Branch { subject, arms } => {
                    self.line(depth, &format!("{}?", subject.trim_end_matches('?')));
                    for arm in *arms {
                        let rest = if arm.nodes.is_empty() { " go on" } else { "" };
                        self.line(depth + 1, &format!("{}:{rest}", arm.label));
                        self.nodes(job, arm.nodes, depth + 2);
                    }
                }
                Node::Each { list, body } => {
                    self.line(depth, &format!("for each of {list}:"));
                    self.nodes(job, body, depth + 1);
                }
                Node::Split { sites } => {
                    self.line(depth, "split:");
                    sites.iter().for_each(|site| self.call(job, *site, depth + 1));
                }
                Node::Partition { site, list } => {
                    self.line(depth, &format!("partition {list}:"));
                    self.call(job, *site, depth + 1);
                }
                Node::Break { .. } => self.line(depth, "(leave the loop)"),
                Node::Continue { .. } => self.line(depth, "(next round)"),
                Node::End => self.line(depth, "(end)"),
                Node::Fail => self.line(depth, "(fail)"),
            }
        }
    }

    fn call(&mut self, job: &JobDefinition, site: usize, depth: usize) {
        let name = job.site_name(site);
        match job.sites[site].unit {
            Unit::Step(step) => self.line(
                depth,
                &stages(step).map_or(name.clone(), |stages| format!("{name}  [{stages}]")),
            ),
            Unit::Pause => self.line(depth, &name),
            Unit::Job(nested) => {
                self.line(depth, &format!("job {name}:"));
                self.nodes(nested, nested.nodes, depth + 1);
            }
        }
    }
}
