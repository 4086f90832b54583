//! How a call is told from another: by where it is made, and by what it is given.

use std::fmt;

use crate::flow::Unit;
use crate::model::{Arguments, Labels, labels};

/// Where a call is made: its site, and the element of each list around it, the outermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct CallName {
    pub site: String,
    pub rounds: Vec<String>,
}

impl CallName {
    /// Reads a key such as `child[a]/load#2[b]`. A label has no brackets of its own.
    pub fn parse(key: &str) -> Self {
        let mut parts = key.split('[');
        let mut site = parts.next().unwrap_or_default().to_owned();
        let mut rounds = Vec::new();
        for part in parts {
            let (round, rest) = part.split_once(']').unwrap_or((part, ""));
            rounds.push(round.to_owned());
            site.push_str(rest);
        }
        Self { site, rounds }
    }

    /// Whether this is the call `outer`, one of its rounds, or a call within that nested job.
    pub fn is_within(&self, outer: &Self) -> bool {
        is_within(&self.site, &outer.site) && self.rounds.starts_with(&outer.rounds)
    }

    /// This call, which is within `from`, as the same call within `to`.
    pub fn moved(&self, from: &Self, to: &Self) -> Self {
        Self {
            site: format!("{}{}", to.site, &self.site[from.site.len()..]),
            rounds: [&to.rounds, &self.rounds[from.rounds.len()..]].concat(),
        }
    }
}

impl fmt::Display for CallName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.site)?;
        self.rounds.iter().try_for_each(|round| write!(f, "[{round}]"))
    }
}

/// Whether a site or a key is `outer`, or lies in the nested job of that name.
pub(super) fn is_within(name: &str, outer: &str) -> bool {
    name.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A step or a job with its arguments. Two calls with one signature do the same work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::flow) struct Signature(u128);

impl Signature {
    pub fn of(unit: Unit, arguments: &Arguments) -> Self {
        Self::new(unit.name(), Some(&fixed_arguments(unit, arguments)))
    }

    /// `None` stands for arguments that were not recorded.
    pub(super) fn new(name: &str, arguments: Option<&Labels>) -> Self {
        Self(xxhash_rust::xxh3::xxh3_128(format!("{name}\n{arguments:?}").as_bytes()))
    }
}

/// The arguments that say which work a call does.
pub(super) fn fixed_arguments(unit: Unit, arguments: &Arguments) -> Labels {
    labels(arguments, if let Unit::Step(step) = unit { step.tunables } else { &[] })
}

/// The name of a round or a step, without the `~2` that marks a second one of that name.
pub(super) fn unrepeated(name: &str) -> &str {
    name.split_once('~').map_or(name, |(first, _)| first)
}

/// Whether an argument is the round's element, or has it as a word, as `in/a.csv` has `a`.
pub(super) fn mentions(arguments: &Labels, round: &str) -> bool {
    let element = unrepeated(round);
    arguments.values().any(|argument| {
        argument.match_indices(element).any(|(at, _)| {
            !argument[..at].ends_with(char::is_alphanumeric)
                && !argument[at + element.len()..].starts_with(char::is_alphanumeric)
        })
    })
}
