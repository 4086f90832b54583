//! What a restart says when it cannot account for a step, and the ways on.

use super::names::CallName;
use super::records::{CallState, Record};
use super::sites::CallSite;
use crate::{Action, Error};

/// What lets a refused restart go on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Override {
    /// Accepting changes, which leaves the step as it is.
    AcceptLeaves,
    /// Accepting changes, which gives the step's work to the one call that equals it.
    AcceptCarries,
    /// There are two readings, so only carrying over or leaving behind will do.
    Explicit,
}

const ACCEPT: [Action; 1] = [Action::AcceptChanges];

/// The route does not come to a step. One of `stand_ins` might do its work again.
pub(super) fn lost(record: &Record, stand_ins: &[&CallSite], way: Override) -> Error {
    let (done, key) = (committed(record), &record.key);
    let Some(site) = stand_ins.first() else {
        return refusal(format!("{done}, and the job now takes a route that does not finish it"))
            .suggest("leave it as it is", ACCEPT);
    };
    let change = match record.site {
        Some(_) => "the job now takes a route without it",
        None => "the job no longer has that call",
    };
    // A guess must not become a command to paste.
    let name = if stand_ins.len() == 1 { site.name() } else { "NEW" };
    let mut listed: Vec<_> =
        stand_ins.iter().take(3).map(|it| format!("`{}`", it.name())).collect();
    listed.extend((stand_ins.len() > 3).then(|| "another".to_owned()));
    let listed = listed.join(" or ");
    // Within the same lists, one command carries all the rounds over.
    let (old, new) = match site.depth() == record.call.rounds.len() {
        true if record.site.is_none() => (CallName::parse(key).site, name.to_owned()),
        true => {
            (key.clone(), CallName { site: name.to_owned(), ..record.call.clone() }.to_string())
        }
        false => (key.clone(), format!("{name}{}", "[ELEMENT]".repeat(site.depth()))),
    };
    let error = refusal(format!(
        "{done}, and {change}, while {listed}, which has yet to run, could do that work again"
    ));
    ways_on(error, way, &old, &new)
}

/// A call that has done nothing yet equals a step that the body has not reached.
pub(super) fn repeated(record: &Record, call: &CallName, way: Override) -> Error {
    let done = committed(record);
    let carry = carry_over(&record.key, &call.to_string());
    let twice = match way {
        // Each further round that has made this call would be refused in its turn.
        Override::Explicit
            if record.call.site == call.site && record.state == CallState::Expected =>
        {
            leave_behind(&CallName::parse(&record.key).site)
        }
        Override::Explicit => leave_behind(&record.key),
        _ => Action::AcceptChanges,
    };
    refusal(format!("{done} with the same arguments, and `{call}` would do it again"))
        .suggest("if the one takes the place of the other, carry the work over", [carry])
        .suggest("if it is meant to be done once more, go on", [twice])
}

/// A new call has the arguments of another step, which was found by its name alone.
pub(super) fn maybe_renamed(record: &Record, call: &CallName) -> Error {
    let site = CallName::parse(&record.key).site;
    let done = committed(record);
    refusal(format!("{done}, and the new call `{call}` above it has the same arguments"))
        .suggest("if that is another step, keep the work where it is", [carry_over(&site, &site)])
        .suggest(
            "if it is the same step renamed, carry the work over",
            [carry_over(&record.key, &call.to_string())],
        )
}

/// The list has a round's element under another name.
pub(super) fn renamed_round(record: &Record, call: &CallName) -> Error {
    Error::changed(format!(
        "{}, and would now run again as `{call}`: the element has moved in a numbered list, or has \
         gained a field. To keep the names from changing, go over names or keys, without `enumerate`",
        committed(record)
    )).suggest("carry each such round over", ACCEPT)
}

/// The list lacks a round's element, and has one, that of `new`, which might be the same. `heir` is
/// the call to name in the command.
pub(super) fn lost_round(record: &Record, new: &CallName, heir: &CallName, way: Override) -> Error {
    let error = refusal(format!(
        "{}, and its element is no longer in the list, while others such as `{new}` have yet to run \
         and could do that work again",
        committed(record)
    ));
    ways_on(error, way, &record.key, &heir.to_string())
}

/// A call's record has other arguments, and may be that of `rival` or of another round.
pub(super) fn shifted(record: &Record, change: &str, rival: Option<&CallSite>) -> Error {
    let key = &record.key;
    let (doubt, owner) = match rival {
        Some(rival) => {
            let call = CallName { site: rival.name().to_owned(), ..record.call.clone() };
            (format!("the work may be that of `{call}`, if a call was added"), call.to_string())
        }
        None => (
            "its round is known only by a number, so the work may be another round's".to_owned(),
            format!("{}{}", record.call.site, "[ELEMENT]".repeat(record.call.rounds.len())),
        ),
    };
    refusal(format!("step `{key}`: {change}, and {doubt}"))
        .suggest("give the work to that call", [carry_over(key, &owner)])
        .suggest("if it is this call's own, keep it", [carry_over(key, key), Action::AcceptChanges])
}

/// A call's record has other arguments, and `equal` has those of the call.
pub(super) fn swapped(record: &Record, change: &str, equal: &Record) -> Error {
    let (key, other) = (&record.key, &equal.key);
    refusal(format!("step `{key}`: {change}, with which step `{other}` has committed"))
        .suggest(
            "give each its call, as the job's graph names it,",
            [carry_over(other, &record.call.to_string()), carry_over(key, "NEW")],
        )
        .suggest(
            "if the first is this call's own, keep it",
            [carry_over(key, key), Action::AcceptChanges],
        )
}

/// A call equals one that failed after `key` had committed. `settled` are those of the failed steps
/// whose failure is final.
pub(super) fn retried(key: &str, settled: &[&str]) -> Error {
    let reopen = settled.iter().map(|step| carry_over(step, step));
    let unless = if settled.is_empty() { "" } else { ", unless a step has undone its work since," };
    Error::changed(format!(
        "the same call has failed before in this run, where step `{key}` has committed work, and \
         this one would do it again. To try again within a run, give the step a `retry` rule"
    ))
    .suggest(
        format_args!("mend the cause and{unless} resume the first call"),
        Vec::from_iter([Action::Restart].into_iter().chain(reopen)),
    )
    .suggest("let this call start from nothing", [leave_behind(key)])
}

fn refusal(message: String) -> Error {
    Error::changed(message).suggest("put the earlier parameters or code back", [])
}

fn ways_on(error: Error, way: Override, old: &str, new: &str) -> Error {
    let or_carry = |error: Error| {
        error.suggest("if it is the same work, carry it over", [carry_over(old, new)])
    };
    match way {
        Override::AcceptCarries => error
            .suggest(
                "let the call with the same arguments, if there is one, go on from that work",
                ACCEPT,
            )
            .suggest("let it go, so that every call starts from nothing,", [leave_behind(old)]),
        Override::AcceptLeaves => {
            or_carry(error).suggest("if it is not, leave it as it is", ACCEPT)
        }
        Override::Explicit => {
            or_carry(error).suggest("if it is not, let it go", [leave_behind(old)])
        }
    }
}

fn committed(record: &Record) -> String {
    let part = if record.is_half_done { "part of " } else { "" };
    format!("step `{}` has committed {part}its work", record.key)
}

fn carry_over(old: &str, new: &str) -> Action {
    Action::CarryOver { old: old.to_owned(), new: new.to_owned() }
}

fn leave_behind(key: &str) -> Action {
    Action::LeaveBehind { step: key.to_owned() }
}
