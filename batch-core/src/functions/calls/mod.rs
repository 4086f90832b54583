//! Small services to the code that `#[step]` and `#[job]` emit.

pub mod body;

use std::any::type_name;
use std::borrow::Borrow;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use crate::Result;
use crate::item::Description;
use crate::model::Arguments;
use crate::pipeline::ChunkStep;
use crate::storage::Location;

/// The stored form of an argument. A path that holds a URL hides its secret, as a `Location` does.
pub fn encode_argument<T: Serialize>(argument: &T) -> Result<Value> {
    let known = [type_name::<PathBuf>(), type_name::<Vec<()>>(), type_name::<Option<()>>()];
    let is_known = |part| known.iter().any(|name| name.starts_with(part));
    let mut value = crate::model::encode_argument(argument)?;
    if type_name::<T>().split(['&', '[', ']', '<', '>']).all(is_known) {
        hide_secrets(&mut value);
    }
    Ok(value)
}

fn hide_secrets(paths: &mut Value) {
    match paths {
        Value::Array(list) => list.iter_mut().for_each(hide_secrets),
        Value::String(path) if Location::new(&path).has_secret() => {
            *path = Location::new(&path).to_string()
        }
        _ => {}
    }
}

/// Collects a call's encoded arguments.
pub fn arguments<const N: usize>(encoded: [(&str, Result<Value>); N]) -> Result<Arguments> {
    let entry = |(name, value): (&str, Result<Value>)| {
        Ok((
            name.to_owned(),
            value.map_err(|error| error.context(format_args!("argument `{name}`")))?,
        ))
    };
    encoded.into_iter().map(entry).collect()
}

/// Lends an optional argument, as `Option<&Path>` is lent by an `Option<PathBuf>`.
pub fn lend<T: ?Sized>(owned: &Option<impl Borrow<T>>) -> Option<&T> {
    owned.as_ref().map(Borrow::borrow)
}

/// The stages of the pipeline that `build` would return. It is not called: only its type is needed.
pub fn stages<P: ChunkStep>(_build: impl FnOnce() -> Result<P>) -> Vec<Description> {
    P::stages()
}

/// An argument in the closure that [`stages`] never calls.
pub fn absent<T>() -> T {
    unreachable!("a step is described without running it")
}

/// What `partition(…).threads(…)` accepts.
#[diagnostic::on_unimplemented(
    message = "`threads` takes a `usize` or an `Option<usize>`, not `{Self}`"
)]
pub trait Threads {
    /// The limit, if there is one.
    fn limit(self) -> Option<usize>;
}

impl Threads for usize {
    fn limit(self) -> Option<usize> {
        Some(self)
    }
}

impl Threads for Option<usize> {
    fn limit(self) -> Self {
        self
    }
}
