//! The names that an element of a list may have had in an earlier execution.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::model::label;
use crate::repository::NumberedRound;

/// An element of a list.
pub(in crate::flow) struct Round {
    /// Its label, with `~2` after it if it is the second that is equal.
    pub name: String,
    pub element: Value,
    pub position: usize,
}

impl Round {
    /// The parts of a tuple that may count the list's elements, as `enumerate` and `zip(1..)` do.
    fn counters(&self) -> impl Iterator<Item = Counter> {
        let parts = 0..self.element.as_array().map_or(0, Vec::len);
        let counters = parts.flat_map(|part| [0, 1].map(|start| Counter { part, start }));
        counters.filter(|counter| self.is_counted_by(*counter))
    }

    fn is_counted_by(&self, Counter { part, start }: Counter) -> bool {
        self.element[part] == start + self.position
    }

    /// The label that it would have with this in place of its number.
    fn label_with(&self, counter: Counter, number: Value) -> String {
        let mut element = self.element.clone();
        element[counter.part] = number;
        label(&element)
    }
}

/// The names that numbered elements have had. A name ends in a digest, so it cannot be taken apart.
#[derive(Default)]
pub(super) struct NumberedRounds {
    by_element: HashMap<String, BTreeSet<String>>,
    names: HashSet<String>,
}

impl NumberedRounds {
    pub fn new(stored: Vec<NumberedRound>) -> Self {
        let mut numbered = Self::default();
        for round in &stored {
            numbered.insert(round);
        }
        numbered
    }

    /// Returns what is to be stored.
    pub fn note(&mut self, round: &Round) -> Vec<NumberedRound> {
        let entries = round.counters().map(|counter| NumberedRound {
            element: round.label_with(counter, Value::Null),
            name: round.name.clone(),
        });
        entries.filter(|entry| self.insert(entry)).collect()
    }

    fn insert(&mut self, NumberedRound { element, name }: &NumberedRound) -> bool {
        self.names.insert(name.clone());
        self.by_element.entry(element.clone()).or_default().insert(name.clone())
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn names_of(&self, round: &Round, counter: Counter) -> impl Iterator<Item = String> {
        self.by_element.get(&round.label_with(counter, Value::Null)).into_iter().flatten().cloned()
    }
}

/// Whether this is the label of a tuple, a list or a struct. [`label`] shortens the first two
/// always, and turns their brackets into `_`.
pub(super) fn has_parts(label: &str) -> bool {
    let shortened = label.strip_prefix('…').and_then(|rest| rest.rsplit_once('@'));
    shortened.map_or(label.ends_with('}'), |(tail, _)| tail.ends_with(['_', '}']))
}

/// The part of a tuple that holds its number, and the number of the first.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    part: usize,
    start: usize,
}

pub(super) fn counter_of(rounds: &[Round]) -> Option<Counter> {
    rounds.first()?.counters().find(|counter| rounds.iter().all(|it| it.is_counted_by(*counter)))
}

/// The labels that an element had if it has since gained empty fields or a number.
pub(super) fn simpler_names(round: &Round, counter: Option<Counter>) -> Vec<String> {
    let (element, mut fields) = (&round.element, BTreeSet::new());
    empty_fields(element, &mut fields);
    let each = fields.iter().map(|field| without(element, &|name| name == *field));
    let mut forms: Vec<_> = each.chain([without(element, &|_| true)]).collect();
    if let (Some(Counter { part: part @ 0..=1, .. }), Some(pair @ [_, _])) =
        (counter, element.as_array().map(Vec::as_slice))
    {
        forms.push(pair[1 - part].clone());
    }
    forms.iter().map(label).collect()
}

/// Its labels at the other positions, the nearest first. Release 0.1.0 stored no [`NumberedRounds`].
pub(super) fn with_other_numbers(
    round: &Round,
    counter: Option<Counter>,
    positions: usize,
) -> impl Iterator<Item = String> {
    counter.into_iter().flat_map(move |counter| {
        let nearby = (1..positions)
            .flat_map(|by| [round.position.checked_sub(by), Some(round.position + by)]);
        nearby.flatten().map(move |other| round.label_with(counter, (counter.start + other).into()))
    })
}

fn empty_fields<'a>(value: &'a Value, found: &mut BTreeSet<&'a str>) {
    match value {
        Value::Array(parts) => parts.iter().for_each(|part| empty_fields(part, found)),
        Value::Object(fields) => {
            found.extend(fields.iter().filter(|(_, it)| it.is_null()).map(|(name, _)| &**name));
            fields.values().for_each(|field| empty_fields(field, found));
        }
        _ => {}
    }
}

/// The value without those of its empty fields whose name `is_new`.
fn without(value: &Value, is_new: &dyn Fn(&str) -> bool) -> Value {
    match value {
        Value::Array(parts) => parts.iter().map(|part| without(part, is_new)).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, field)| !(field.is_null() && is_new(name)));
            kept.map(|(name, field)| (name.clone(), without(field, is_new))).collect()
        }
        _ => value.clone(),
    }
}
