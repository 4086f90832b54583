//! The generated bodies, and what they call: as steps, and as plain functions.

#[path = "../generator/edit_kind.rs"]
mod edit_kind;
mod plain;
mod steps;
pub mod world;

use batch_core::Call;
use batch_core::prelude::*;

pub use edit_kind::Edit;
pub use generated::BODIES;

/// A body as first written, or after one edit.
pub struct Version {
    pub edit: Option<Edit>,
    pub source: &'static str,
    /// A list in another order can change a round's name, or the rounds that make some call.
    pub depends_on_order: bool,
    pub call: fn(Parameters) -> Call<()>,
    pub plain: fn(Parameters) -> JobResult,
    pub app: fn() -> App,
}

/// None of them identifies the instance.
#[derive(Clone, Debug)]
pub struct Parameters {
    pub a: bool,
    pub b: bool,
    pub xs: Vec<String>,
    pub ys: Vec<String>,
}

#[allow(unused, clippy::all, reason = "the bodies are random")]
mod generated {
    use super::{App, Edit, Version};

    include!(concat!(env!("OUT_DIR"), "/bodies.rs"));
}
