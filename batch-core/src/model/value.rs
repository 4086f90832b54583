//! Arguments, results and state, in the form in which they are stored.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Lossless;
use crate::{Error, Result};

/// The arguments of a step or the parameters of a job, by kebab-case name.
pub type Arguments = serde_json::Map<String, Value>;

/// Turns a value into its stored form, unless that would read back as another value.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Value> {
    to_value(&Lossless::new(value))
}

/// The stored form of a value that a restart compares, in which the order of a `HashSet` is fixed.
pub fn encode_argument<T: Serialize>(argument: &T) -> Result<Value> {
    to_value(&Lossless::sorted(argument))
}

fn to_value(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value)
        .map_err(|error| Error::new(error).context("cannot be stored as JSON"))
}

pub(crate) fn decode<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(Error::new)
}

/// Decodes one argument. A missing one reads as `null`, so that an `Option` may be left out.
pub fn argument<T: DeserializeOwned>(arguments: &Arguments, name: &str) -> Result<T> {
    decode(arguments.get(name).unwrap_or(&Value::Null)).map_err(|error| {
        error.context(format_args!("argument `{name}` does not read back from JSON"))
    })
}

/// Short text that stands for a value: readable where it can be, and different for different values.
pub(crate) fn label(value: &Value) -> String {
    const LONGEST: usize = 120;
    const TAIL: usize = 60;
    let mut value = value.clone();
    // Another crate in the build can make serde_json keep the order of a `HashMap`.
    value.sort_all_objects();
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    // Brackets and `~` delimit labels within a step's key.
    let awkward = |c: char| c.is_control() || "[]~".contains(c);
    if text.len() <= LONGEST && !text.contains(awkward) {
        return text;
    }
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(TAIL))..];
    let hash = xxhash_rust::xxh3::xxh3_64(text.as_bytes());
    format!("…{}@{hash:016x}", tail.replace(awkward, "_"))
}
