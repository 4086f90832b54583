//! Text that the command line and the dashboard both show.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{Arguments, Status};

/// A doc comment's first paragraph, on one line.
pub(crate) fn summary(doc: &str) -> String {
    let lines = doc.trim().lines().map(str::trim).take_while(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ")
}

/// The names and values of the parameters that have a value.
pub(crate) fn given_as_text(parameters: &Arguments) -> impl Iterator<Item = (&String, String)> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let given = parameters.iter().filter(|(_, value)| !value.is_null());
    given.map(move |(name, value)| (name, text(value)))
}

/// How long something took, or has taken so far. Nobody knows when a crash came.
pub(crate) fn elapsed(
    status: Status,
    start: Timestamp,
    end: Option<Timestamp>,
) -> Option<Duration> {
    let end = end.or_else(|| (status == Status::Running).then(Timestamp::now))?;
    Some(end.duration_since(start).try_into().unwrap_or_default())
}

/// [`elapsed`], in words.
pub(crate) fn duration(status: Status, start: Timestamp, end: Option<Timestamp>) -> Option<String> {
    let milliseconds = elapsed(status, start, end)?.as_millis();
    let seconds = milliseconds / 1000;
    Some(match seconds {
        0 => format!("{milliseconds} ms"),
        1..60 => format!("{seconds}.{} s", milliseconds % 1000 / 100),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        _ => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    })
}
