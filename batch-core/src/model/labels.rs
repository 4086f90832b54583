//! The short form in which a step's arguments are stored, and what counts as a change in them.

use std::collections::BTreeMap;

use super::{Arguments, label};

/// The label of each argument that may not change, by its name.
pub(crate) type Labels = BTreeMap<String, String>;

pub(crate) fn labels(arguments: &Arguments, tunables: &[&str]) -> Labels {
    let fixed = arguments.iter().filter(|(name, _)| !tunables.contains(&name.as_str()));
    fixed.map(|(name, value)| (name.clone(), label(value))).collect()
}

/// Says which argument differs. A fix may add a parameter or drop one. If it does both, that may be
/// a new name, and so each value that was dropped must be among those that were added.
pub(crate) fn changed_argument(before: &Labels, now: &Labels, tunables: &[&str]) -> Option<String> {
    let describe = |name, before, now| {
        format!("it has committed work with `{name}` = {before}, and would now get {now}")
    };
    let differs = |(name, now): (_, &String)| {
        Some(describe(name, before.get(name).filter(|before| *before != now)?, now.clone()))
    };
    now.iter().find_map(differs).or_else(|| {
        let mut added: Vec<_> =
            now.iter().filter(|(name, _)| !before.contains_key(*name)).collect();
        let is_dropped = |name: &String| !now.contains_key(name) && !tunables.contains(&&**name);
        let mut dropped: Vec<_> = before.iter().filter(|(name, _)| is_dropped(name)).collect();
        dropped.retain(|(_, value)| {
            let renamed = added.iter().position(|(_, added)| added == value);
            renamed.map(|renamed| added.remove(renamed)).is_none()
        });
        let ((name, before), (new_name, now)) = (dropped.first()?, added.first()?);
        Some(describe(name, before, format!("`{new_name}` = {now}")))
    })
}
