//! An undisturbed run does what plain Rust does, along a path that `graph` shows.

use std::collections::BTreeSet;
use std::process::Command;

use batch_bodies::BODIES;
use batch_bodies::world::world;
use batch_core::{HistoryFilter, Status, StepExecution};
use serde_json::Value;

use crate::scenario::{Scenario, new_app, tally};

#[test]
fn a_job_does_what_its_body_does_as_plain_rust_along_a_path_of_its_graph() {
    let _turn = crate::take_turn();
    for (number, versions) in BODIES.iter().enumerate() {
        let graph = Graph::of(number);
        for seed in 0..crate::tries(3) {
            let mut random = fastrand::Rng::with_seed(seed);
            let scenario = Scenario::random(&versions[0], &mut random);
            let (app, (_, plain)) = (new_app(&mut random), scenario.as_plain_rust());
            if let Err(error) = app.launch(scenario.launch()) {
                panic!("{error}\n{scenario}");
            }
            let done = std::mem::take(&mut *world());
            assert_eq!(tally(&done.effects), tally(&plain.effects), "{scenario}");
            assert_eq!((done.tickets_drawn, done.alerts), (plain.tickets_drawn, plain.alerts));
            if graph.side_by_side.is_empty() {
                assert_eq!(done.effects, plain.effects, "{scenario}");
            }
            let history = app.open_repository().unwrap().history(&HistoryFilter::default());
            if let Err(step) = graph.follow(&history.unwrap()[0].steps) {
                panic!("the graph has no way to `{step}`\n{scenario}");
            }
        }
    }
}

struct Graph {
    /// The shape and the label of each.
    vertices: Vec<(String, String)>,
    edges: Vec<(usize, usize)>,
    /// The vertices within a `split` or a `partition`.
    side_by_side: BTreeSet<usize>,
}

impl Graph {
    fn of(body: usize) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_batch-bodies"));
        command.env("BODY", body.to_string()).args(["graph", "nightly", "--json"]);
        let graph: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
        let each = |list: &str| graph[list].as_array().unwrap().iter();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let index = |value: &Value| value.as_u64().unwrap() as usize;
        let vertices: Vec<_> =
            each("vertices").map(|it| (text(&it["shape"]), text(&it["label"]))).collect();
        let mut forks = 0;
        let is_within = |vertex: &usize| {
            match (&*vertices[*vertex].0, vertices[*vertex].1.split(' ').next()) {
                ("junction", Some("split" | "partition")) => forks += 1,
                ("junction", Some("join")) => forks -= 1,
                _ => {}
            }
            forks > 0
        };
        let side_by_side = (0..vertices.len()).filter(is_within).collect();
        let edges = each("edges").map(|it| (index(&it["from"]), index(&it["to"]))).collect();
        Self { vertices, edges, side_by_side }
    }

    /// Each step must come straight after the one before it, or after any of those that ran side by
    /// side with that one. The edge of a `?` is not drawn, so after a failure any later step will do.
    fn follow(&self, steps: &[StepExecution]) -> Result<(), String> {
        let mut next = self.after(0, false);
        for step in steps {
            let is_site =
                |(shape, label): &(String, String)| shape == "call" && *label == step.site;
            let vertex = self.vertices.iter().position(is_site).filter(|it| next.contains(it));
            let vertex = vertex.ok_or_else(|| step.name.clone())?;
            if !self.side_by_side.contains(&vertex) {
                next.clear();
            }
            next.extend(self.after(vertex, step.status == Status::Failed));
        }
        let completes = next.iter().any(|vertex| self.vertices[*vertex].0 == "end");
        completes.then_some(()).ok_or_else(|| "completed".to_owned())
    }

    fn after(&self, vertex: usize, passes_calls: bool) -> BTreeSet<usize> {
        let (mut found, mut open) = (BTreeSet::new(), vec![vertex]);
        while let Some(vertex) = open.pop() {
            for &(_, to) in self.edges.iter().filter(|(from, _)| *from == vertex) {
                if found.insert(to) && (passes_calls || self.vertices[to].0 != "call") {
                    open.push(to);
                }
            }
        }
        found
    }
}
