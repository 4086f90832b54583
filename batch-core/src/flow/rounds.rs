//! The rounds of a `for` or a `partition`, each known by its element.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::accounts::Round;
use super::{Flow, JobRun};
use crate::Result;
use crate::model::{encode_argument, label};

/// How far a restart looks for an element that it had before. A list may have no end.
const FARTHEST: usize = 100_000;

/// What a `for` or a `partition` in a job's body goes over.
#[diagnostic::on_unimplemented(
    message = "a job cannot go over `{Self}`, because a restart knows each round by its stored element",
    label = "the elements need `Serialize`",
    note = "add `#[derive(Serialize)]` to it, or go over names or keys instead"
)]
pub trait Element {
    /// Its stored form.
    fn stored(&self) -> Result<Value>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Element for T {
    fn stored(&self) -> Result<Value> {
        encode_argument(self)
    }
}

/// Names the elements of one list.
#[derive(Default)]
pub(super) struct RoundNamer {
    /// How often each label has come.
    seen: HashMap<String, u32>,
    position: usize,
}

impl RoundNamer {
    /// The round `a.csv`, or `a.csv~2` for the second element that is equal.
    pub fn next(&mut self, element: &impl Element, run: &JobRun) -> Result<Round> {
        let element = element.stored().map_err(|error| error.context("an element of a list"))?;
        let label = label(&element);
        let name = match *self.seen.entry(label.clone()).and_modify(|it| *it += 1).or_insert(1) {
            1 => label,
            count => format!("{label}~{count}"),
        };
        let round = Round { name, element, position: self.position };
        self.position += 1;
        run.accounts().note_round(&round);
        Ok(round)
    }
}

impl Flow {
    /// The elements of a `for`, each with the flow of its round. `site` is the first in its body.
    ///
    /// A restart first reads on until it has seen each element that has committed work.
    pub fn rounds<I: Iterator<Item: Element>>(
        &self,
        site: usize,
        list: I,
    ) -> impl Iterator<Item = (Self, I::Item)> {
        let (run, first, mut names) =
            (&self.context.run, self.context_at(site).key, RoundNamer::default());
        let mut list = list.fuse().map(move |element| {
            // After a halt, every call fails.
            let round = names.next(&element, run).unwrap_or_else(|error| {
                run.halt(error);
                Round { name: String::new(), element: Value::Null, position: 0 }
            });
            (round, element)
        });
        let mut expected = run.accounts().expected_rounds(&first);
        let (mut rounds, mut elements, mut last_found) = (Vec::new(), Vec::new(), 0);
        while !expected.is_empty() && rounds.len() < last_found + FARTHEST {
            let Some((round, element)) = list.next() else { break };
            if expected.remove(&round.name) {
                last_found = rounds.len();
            }
            rounds.push(round);
            elements.push(element);
        }
        if let Err(error) = run.accounts().check_list(&first, &rounds) {
            run.halt(error);
        }
        let all = rounds.into_iter().zip(elements).chain(list);
        all.map(|(round, element)| (self.in_round(&round.name), element))
    }
}
