//! The names that an element of a list may have had in an earlier execution.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Round;
use crate::model::label;

/// Whether this is the label of a tuple, a list or a struct. [`label`] shortens the first two
/// always, and turns their brackets into `_`.
pub(super) fn has_parts(label: &str) -> bool {
    let shortened = label.strip_prefix('…').and_then(|rest| rest.rsplit_once('@'));
    shortened.map_or(label.ends_with('}'), |(tail, _)| tail.ends_with(['_', '}']))
}

/// The part of each tuple that counts the list's elements, as `enumerate` and `zip(1..)` do.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    part: usize,
    start: usize,
}

pub(super) fn counter_of(rounds: &[Round]) -> Option<Counter> {
    let parts = rounds.first()?.element.as_array()?.len();
    let counters = (0..parts).flat_map(|part| [0, 1].map(|start| Counter { part, start }));
    counters.into_iter().find(|Counter { part, start }| {
        rounds.iter().zip(*start..).all(|(round, count)| round.element[*part] == count)
    })
}

/// The labels that an element had if it has since gained empty fields or a count, or has moved in a
/// counted list. The likeliest come first.
pub(super) fn earlier_names(
    element: &Value,
    counter: Option<Counter>,
    position: usize,
    positions: usize,
) -> impl Iterator<Item = String> {
    let mut fields = BTreeSet::new();
    empty_fields(element, &mut fields);
    let each = fields.iter().map(|field| without(element, &|name| name == *field));
    let mut forms: Vec<_> = each.chain([without(element, &|_| true)]).collect();
    if let (Some(Counter { part: part @ 0..=1, .. }), Some(pair @ [_, _])) =
        (counter, element.as_array().map(Vec::as_slice))
    {
        forms.push(pair[1 - part].clone());
    }
    let nearby = (1..positions).flat_map(move |by| [position.checked_sub(by), Some(position + by)]);
    let moved = counter.map(|Counter { part, start }| {
        nearby.flatten().map(move |earlier| {
            let mut element = element.clone();
            element[part] = (start + earlier).into();
            element
        })
    });
    forms.into_iter().chain(moved.into_iter().flatten()).map(|form| label(&form))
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
