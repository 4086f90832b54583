//! Lays a job's graph out from top to bottom, for the template to draw as SVG.
//!
//! Vertices sit in the even rows. An edge reserves a slot in each row that it crosses, so it passes
//! through no vertex, and its label has room in the first of them.

use serde::Serialize;

use super::steps::StepSummary;
use super::templates::shortened;
use crate::Status;
use crate::flow::graph::{Graph, Shape, Vertex};

const MARGIN: f64 = 8.0;
const GAP: f64 = 18.0;
/// The straight end of an edge, on which its arrowhead sits.
const ARROW: f64 = 7.0;
const LONGEST_LABEL: usize = 34;
/// The widths of a character, in the monospaced sizes that the style sheet sets.
const LARGE: f64 = 7.9;
const SMALL: f64 = 6.7;

#[derive(Serialize)]
pub(super) struct Drawing {
    width: f64,
    height: f64,
    nodes: Vec<DrawnVertex>,
    lines: Vec<DrawnEdge>,
}

#[derive(Serialize)]
struct DrawnVertex {
    shape: Shape,
    label: String,
    detail: Option<String>,
    /// All that there is to say of it, for a tooltip.
    title: String,
    status: Option<Status>,
    #[serde(flatten)]
    slot: Slot,
}

#[derive(Serialize)]
struct DrawnEdge {
    path: String,
    label: String,
    #[serde(flatten)]
    slot: Slot,
}

/// A box, by its centre.
#[derive(Clone, Copy, Default, Serialize)]
struct Slot {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
    #[serde(skip)]
    row: usize,
}

impl Drawing {
    pub fn of(graph: &Graph, sites: &[StepSummary<'_>], outcome: Option<Status>) -> Self {
        let mut nodes: Vec<_> =
            graph.vertices.iter().map(|vertex| node(vertex, sites, outcome)).collect();
        let edges: Vec<_> = graph.edges.iter().filter(|edge| edge.from != edge.to).collect();
        for index in 0..nodes.len() {
            let above = edges.iter().filter(|edge| edge.to == index && edge.from < index);
            nodes[index].slot.row =
                above.map(|edge| nodes[edge.from].slot.row + 2).max().unwrap_or(0);
        }
        let mut slots: Vec<_> = nodes.iter().map(|node| node.slot).collect();
        // Each edge as the slots that it joins, downwards even if it leads back.
        let mut chains = Vec::new();
        for edge in &edges {
            let mut chain = vec![edge.from, edge.to];
            chain.sort_by_key(|end| slots[*end].row);
            for row in slots[chain[0]].row + 1..slots[chain[1]].row {
                let label = if chain.len() == 2 {
                    shortened(&edge.label, LONGEST_LABEL)
                } else {
                    String::new()
                };
                let height = if label.is_empty() { 0.0 } else { 18.0 };
                chain.insert(chain.len() - 1, slots.len());
                slots.push(Slot {
                    row,
                    width: text_width(&label, SMALL) + 10.0,
                    height,
                    ..Slot::default()
                });
            }
            chains.push(chain);
        }
        let (width, height) = arrange(&mut slots, &chains);
        nodes.iter_mut().zip(&slots).for_each(|(node, slot)| node.slot = *slot);
        let line = |(edge, chain): (&&crate::flow::graph::Edge, &Vec<usize>)| DrawnEdge {
            path: path(&slots, chain, chain[0] != edge.from),
            label: shortened(&edge.label, LONGEST_LABEL),
            slot: slots[chain[1]],
        };
        Self { width, height, nodes, lines: edges.iter().zip(&chains).map(line).collect() }
    }
}

fn node(vertex: &Vertex, sites: &[StepSummary<'_>], outcome: Option<Status>) -> DrawnVertex {
    let site = sites.iter().find(|site| vertex.shape == Shape::Call && site.name == vertex.label);
    let status = match vertex.shape {
        Shape::End => outcome.filter(|outcome| *outcome == Status::Completed),
        Shape::Fail => outcome.filter(|outcome| *outcome == Status::Failed),
        _ => site.map(|site| site.status),
    };
    // In words too, for those who cannot tell the colours apart.
    let standing = site.map(|site| match (site.status.to_string().to_lowercase(), site.size) {
        (status, 1) => status,
        (status, _) => format!("{status} · {} done", site.completed),
    });
    let title = [Some(&vertex.label), vertex.stages.as_ref(), standing.as_ref()]
        .into_iter()
        .flatten()
        .cloned();
    let title = title.collect::<Vec<_>>().join("\n");
    let label = shortened(&vertex.label, LONGEST_LABEL);
    let detail =
        standing.or_else(|| vertex.stages.clone()).map(|detail| shortened(&detail, LONGEST_LABEL));
    let text = text_width(&label, LARGE)
        .max(detail.as_ref().map_or(0.0, |detail| text_width(detail, SMALL)));
    let (width, height) = match vertex.shape {
        Shape::Call => ((text + 32.0).max(150.0), 46.0),
        Shape::Decision => (text_width(&label, SMALL) + 44.0, 30.0),
        _ => (text_width(&label, SMALL) + 28.0, 26.0),
    };
    DrawnVertex {
        shape: vertex.shape,
        label,
        detail,
        title,
        status,
        slot: Slot { width, height, ..Slot::default() },
    }
}

fn text_width(text: &str, character: f64) -> f64 {
    (text.chars().count() as f64 * character).ceil()
}

/// Puts each slot under the middle of those that lead to it, as nearly as its neighbours allow.
fn arrange(slots: &mut [Slot], chains: &[Vec<usize>]) -> (f64, f64) {
    let links: Vec<_> = chains.iter().flat_map(|chain| chain.windows(2)).collect();
    let mut top = MARGIN;
    for row in 0..=slots.iter().map(|slot| slot.row).max().unwrap_or(0) {
        let wish = |index: usize| {
            mean(links.iter().filter(|link| link[1] == index).map(|link| slots[link[0]].x))
        };
        let mut members: Vec<_> = (0..slots.len())
            .filter(|index| slots[*index].row == row)
            .map(|index| (wish(index), index))
            .collect();
        members.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Otherwise each branch would shift all that follows it further to one side.
        if let [(wish, _)] = &mut members[..] {
            *wish = 0.0;
        }
        let height = members.iter().map(|(_, index)| slots[*index].height).fold(0.0, f64::max);
        let mut free = f64::NEG_INFINITY;
        for (wish, index) in &members {
            let slot = &mut slots[*index];
            (slot.x, slot.y) = (wish.max(free + slot.width / 2.0), top + height / 2.0);
            free = slot.x + slot.width / 2.0 + GAP;
        }
        let pushed = mean(members.iter().map(|(wish, index)| slots[*index].x - wish));
        members.iter().for_each(|(_, index)| slots[*index].x -= pushed);
        top += height + if members.len() > 1 { 26.0 } else { 14.0 };
    }
    let left = slots.iter().map(|slot| slot.x - slot.width / 2.0).fold(0.0, f64::min);
    slots.iter_mut().for_each(|slot| slot.x = (slot.x + MARGIN - left).round());
    (slots.iter().map(|slot| slot.x + slot.width / 2.0).fold(0.0, f64::max) + MARGIN, top)
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / f64::max(count, 1.0)
}

/// Runs straight through each row, and curves between rows.
fn path(slots: &[Slot], chain: &[usize], leads_back: bool) -> String {
    let half_row = |slot: Slot| {
        slots
            .iter()
            .filter(|other| other.row == slot.row)
            .map(|other| other.height / 2.0)
            .fold(0.0, f64::max)
    };
    let last = chain.len() - 1;
    let mut points = Vec::new();
    for (position, slot) in chain.iter().map(|index| slots[*index]).enumerate() {
        // An edge meets its vertex on the side that it comes from, so that several stay apart.
        let toward = |neighbour: usize| {
            slot.x + (slots[chain[neighbour]].x - slot.x).clamp(-slot.width / 4.0, slot.width / 4.0)
        };
        let (above, below) = (slot.y - half_row(slot), slot.y + half_row(slot));
        let (head, tail) = if leads_back { (0.0, ARROW) } else { (ARROW, 0.0) };
        points.extend(match position {
            0 => [(toward(1), slot.y + slot.height / 2.0), (toward(1), below + tail)],
            _ if position == last => {
                [(toward(last - 1), above - head), (toward(last - 1), slot.y - slot.height / 2.0)]
            }
            _ => [(slot.x, above), (slot.x, below)],
        });
    }
    points.dedup();
    if leads_back {
        points.reverse();
    }
    let curve = |pair: &[(f64, f64)]| {
        let [(from, start), (to, end)] = [pair[0], pair[1]];
        let middle = f64::midpoint(start, end);
        format!("C{from} {middle} {to} {middle} {to} {end}")
    };
    format!("M{} {}{}", points[0].0, points[0].1, points.windows(2).map(curve).collect::<String>())
}
