//! What turns a function marked `#[reader]`, `#[processor]` or `#[writer]` into a stage,
//! and one marked `#[step]` or `#[job]` into a definition.
//!
//! The macros implement a small trait that only calls the function. Everything that a restart
//! relies on is here.

pub mod arguments;
pub mod asynchronous;
pub mod calls;
pub mod checks;
mod fingerprint;
pub mod iterated;
pub mod next_item;
mod notes;
pub mod paged;
pub mod processor;
pub mod returned;
mod size;
pub mod writer;

use std::path::Path;
use std::task::Poll;

use crate::Result;
use crate::item::{Description, Effects, Fault, Stored};

/// What the call of a processor or writer function comes to.
pub type Called<E> = Result<(), Fault<E>>;

/// What the call of a reader function gave. The outer error is the framework's own.
pub type Next<T, E> = Result<Poll<Result<Option<T>, E>>>;

/// What is known of a reader or writer function, whatever its form.
pub trait Function {
    /// The type of its `#[state]`, or `()`.
    type State: Stored + Default;

    /// What it touches.
    const EFFECTS: Effects;

    /// Its name and needs.
    fn describe() -> Description;

    /// The paths in a reader's configuration, which are taken for its input.
    fn paths(&self) -> Vec<Option<&Path>> {
        Vec::new()
    }
}
