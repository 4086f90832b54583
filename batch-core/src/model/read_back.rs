//! Notices a stored value of which its type, changed since, reads back only a part.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use serde_json::Value;

/// The path of a field of `stored` that holds something, and that `decoded` has no place for.
///
/// Serde passes over a field that it does not know, and makes `None` of an `Option` that is missing.
/// A field whose values are all there under another name, as `#[serde(alias)]` gives, is not lost.
pub(crate) fn lost_field(stored: &Value, decoded: &impl Serialize) -> Option<String> {
    let again = serde_json::to_value(decoded).ok().filter(|again| again != stored)?;
    let (before, after) = (Parts::of(stored), Parts::of(&again));
    let is_lost = |(path, value): &&(String, String)| {
        !after.paths.contains(path) && after.counts.get(value) < before.counts.get(value)
    };
    before.values.iter().find(is_lost).map(|(path, _)| path[1..].to_owned())
}

/// A path leaves out the positions in lists, since a set has no order.
#[derive(Default)]
struct Parts {
    paths: HashSet<String>,
    /// Each number, string and boolean, after its path.
    values: Vec<(String, String)>,
    counts: HashMap<String, usize>,
}

impl Parts {
    fn of(value: &Value) -> Self {
        let mut parts = Self::default();
        parts.add(String::new(), value);
        parts
    }

    fn add(&mut self, path: String, value: &Value) {
        match value {
            Value::Null => {}
            Value::Array(items) => items.iter().for_each(|item| self.add(path.clone(), item)),
            Value::Object(fields) => {
                fields.iter().for_each(|(name, field)| self.add(format!("{path}.{name}"), field));
            }
            _ => {
                *self.counts.entry(value.to_string()).or_default() += 1;
                self.values.push((path.clone(), value.to_string()));
            }
        }
        self.paths.insert(path);
    }
}
