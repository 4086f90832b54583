//! What a restart says when it cannot account for a step, and the ways on.

use super::names::CallName;
use super::records::{Progress, Record};
use super::sites::CallSite;
use crate::Error;
use crate::error::shell_word;

/// What lets a refused restart go on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// `--accept-changes`, which leaves the step as it is.
    AcceptLeaves,
    /// `--accept-changes`, which gives the step's work to the one call that equals it.
    AcceptCarries,
    /// There are two readings, so only `--carry-over` or `--leave-behind` will do.
    Explicit,
}

const PUT_BACK: &str = "Put the earlier parameters or code back";
const ACCEPT: &str = "`restart ID --accept-changes`";

/// The route does not come to a step. One of `stand_ins` might do its work again.
pub(super) fn lost(record: &Record, stand_ins: &[&CallSite], way: Way) -> Error {
    let (done, key) = (committed(record), &record.key);
    let Some(site) = stand_ins.first() else {
        return Error::changed(format!(
            "{done}, and the job now takes a route that does not finish it. {PUT_BACK}; or leave it \
             as it is with {ACCEPT}"
        ));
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
    let (carry, leave) = (carry_over(&old, &new), leave_behind(&old));
    let ways = ways_on(way, &carry, &leave);
    Error::changed(format!(
        "{done}, and {change}, while {listed}, which has yet to run, could do that work again. \
         {PUT_BACK}; {ways}"
    ))
}

/// A call that has done nothing yet equals a step that the body has not reached.
pub(super) fn repeated(record: &Record, call: &CallName, way: Way) -> Error {
    let done = committed(record);
    let carry = carry_over(&record.key, &call.to_string());
    let twice = match way {
        // Each further round that has made this call would be refused in its turn.
        Way::Explicit if record.call.site == call.site && record.progress == Progress::Expected => {
            leave_behind(&CallName::parse(&record.key).site)
        }
        Way::Explicit => leave_behind(&record.key),
        _ => ACCEPT.to_owned(),
    };
    Error::changed(format!(
        "{done} with the same arguments, and `{call}` would do it again. {PUT_BACK}; or, if the one \
         takes the place of the other, carry the work over with {carry}; or, if it is meant to be \
         done once more, go on with {twice}"
    ))
}

/// A new call has the arguments of another step, which was found by its name alone.
pub(super) fn maybe_renamed(record: &Record, call: &CallName) -> Error {
    let site = CallName::parse(&record.key).site;
    Error::changed(format!(
        "{}, and the new call `{call}` above it has the same arguments. {PUT_BACK}; or, if that is \
         another step, keep the work where it is with {}; or, if it is the same step renamed, carry \
         the work over with {}",
        committed(record),
        carry_over(&site, &site),
        carry_over(&record.key, &call.to_string())
    ))
}

/// The list has a round's element under another name.
pub(super) fn renamed_round(record: &Record, call: &CallName) -> Error {
    Error::changed(format!(
        "{}, and would now run again as `{call}`: the element has moved in a numbered list, or has \
         gained a field. Carry each such round over with {ACCEPT}. To keep the names from changing, go \
         over names or keys, without `enumerate`",
        committed(record)
    ))
}

/// The list lacks a round's element, and has one, that of `new`, which might be the same. `heir` is
/// the call to name in the command.
pub(super) fn lost_round(record: &Record, new: &CallName, heir: &CallName, way: Way) -> Error {
    let (carry, leave) = (carry_over(&record.key, &heir.to_string()), leave_behind(&record.key));
    Error::changed(format!(
        "{}, and its element is no longer in the list, while others such as `{new}` have yet to run \
         and could do that work again. {PUT_BACK}; {}",
        committed(record),
        ways_on(way, &carry, &leave)
    ))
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
    let word = shell_word(key);
    Error::changed(format!(
        "step `{key}`: {change}, and {doubt}. {PUT_BACK}; or give the work to that call with {}; or, if it is this \
         call's own, keep it with `restart ID --carry-over {word} {word} --accept-changes`",
        carry_over(key, &owner)
    ))
}

/// A call's record has other arguments, and `equal` has those of the call.
pub(super) fn swapped(record: &Record, change: &str, equal: &Record) -> Error {
    let [key, other, call] =
        [&record.key, &equal.key, &record.call.to_string()].map(|it| shell_word(it).to_string());
    Error::changed(format!(
        "step `{}`: {change}, with which step `{}` has committed. {PUT_BACK}; or give each its call \
         with `restart ID --carry-over {other} {call} --carry-over {key} NEW`, where `graph` lists the \
         calls; or, if the first is this call's own, keep it with \
         `restart ID --carry-over {key} {key} --accept-changes`",
        record.key, equal.key
    ))
}

/// A call equals one that failed after `key` had committed. `settled` are those of the failed steps
/// whose failure is final.
pub(super) fn retried(key: &str, settled: &[&str]) -> Error {
    let reopen = settled.iter().map(|step| format!(" --carry-over {0} {0}", shell_word(step)));
    let unless = if settled.is_empty() { "" } else { ", unless a step has undone its work since," };
    Error::changed(format!(
        "the same call has failed before in this run, where step `{key}` has committed work, and \
         this one would do it again. Mend the cause and{unless} resume the first call with \
         `restart ID{}`; or let this call start from nothing with {}. To try again within a run, give \
         the step a `retry` rule",
        reopen.collect::<String>(),
        leave_behind(key)
    ))
}

fn ways_on(way: Way, carry: &str, leave: &str) -> String {
    match way {
        Way::AcceptCarries => format!(
            "or let the call with the same arguments, if there is one, go on from that work with \
             {ACCEPT}; or let it go, so that every call starts from nothing, with {leave}"
        ),
        Way::AcceptLeaves => format!(
            "or, if it is the same work, carry it over with {carry}; or, if it is not, leave it as it \
             is with {ACCEPT}"
        ),
        Way::Explicit => format!(
            "or, if it is the same work, carry it over with {carry}; or, if it is not, let it go with {leave}"
        ),
    }
}

fn committed(record: &Record) -> String {
    let part = if record.is_half_done { "part of " } else { "" };
    format!("step `{}` has committed {part}its work", record.key)
}

fn carry_over(old: &str, new: &str) -> String {
    format!("`restart ID --carry-over {} {}`", shell_word(old), shell_word(new))
}

fn leave_behind(key: &str) -> String {
    format!("`restart ID --leave-behind {}`", shell_word(key))
}
