//! What generated code asserts about a user's types, each in the user's words.
//!
//! The assertions sit in the constant that every generated type depends on. When one fails, rustc
//! reports it and treats those types as already reported, so one mistake gives one error.

use std::borrow::Borrow;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::flow::{JobResult, Unit};
use crate::item::{StageError, Stored};
use crate::model::encode_argument;
use crate::storage::Location;
use crate::{Error, Result};

/// `Self`, provided that the constant compiles.
pub trait Checked<const SHAPE: u8> {
    /// `Self`.
    type Type: ?Sized;
}

impl<T: ?Sized, const SHAPE: u8> Checked<SHAPE> for T {
    type Type = T;
}

macro_rules! requirements {
    ($($(#[$message:meta])* $name:ident = [$($bound:tt)*];)*) => {$(
        /// A requirement, under a name that carries its message.
        $(#[$message])*
        pub trait $name {
            /// Generated code names this to make the assertion.
            const MET: () = ();
        }

        #[diagnostic::do_not_recommend]
        impl<T: ?Sized + $($bound)*> $name for T {}
    )*};
}

/// The answer to a question about a constant.
pub struct Answer<const YES: bool>;

/// Met by `Answer<true>`.
pub trait Yes {}

impl Yes for Answer<true> {}

/// Met by `()`.
pub trait Empty {}

impl Empty for () {}

requirements! {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be `#[state]`, which is stored with each commit and starts from its default",
        label = "needs `Default`, `Serialize` and `Deserialize`",
        note = "add `#[derive(Default, Serialize, Deserialize)]` to it"
    )]
    State = [Stored + Default];

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a reader's item, because it cannot be serialized",
        label = "its items need `Serialize`",
        note = "add `#[derive(Serialize)]` to it: that is how a skipped item is kept, and how a restart notices changed input"
    )]
    ReaderItem = [Serialize];

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be an item, because items move between threads",
        label = "needs to be `Send`",
        note = "use `Arc` in place of `Rc`"
    )]
    Item = [Send];

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a resource, because steps on several threads share it",
        label = "needs to be `Send` and `Sync`",
        note = "put it in a `Mutex`"
    )]
    Shared = [Send + Sync];

    #[diagnostic::on_unimplemented(
        message = "expected several items, but `{Self}` is not an iterator or a collection",
        label = "needs to be a `Vec` or an iterator, bare or in a `Result`",
        note = "a reader may also return `Option<Item>`, if it keeps its place in a `#[state]` parameter; a processor that makes one item needs no `flat`"
    )]
    Items = [IntoIterator];

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a step's argument, because arguments are stored",
        label = "needs `Serialize` and `Deserialize`",
        note = "if it is plain data, add `#[derive(Serialize, Deserialize)]` to it",
        note = "a `Secret` or a client is never stored: give it to `App::resource`, and take it as `#[resource] name: &{Self}`"
    )]
    Argument = [Stored];

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a job's parameter, because parameters are stored",
        label = "needs `Serialize` and `Deserialize`",
        note = "if it is plain data, add `#[derive(Serialize, Deserialize)]` to it",
        note = "a `Secret` or a client is never stored: give it to `App::resource`, and let a step take it as a `#[resource]`"
    )]
    JobParameter = [Stored];

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a result, because results are stored for a restart",
        label = "needs `Serialize` and `Deserialize`",
        note = "add `#[derive(Serialize, Deserialize)]` to it, or return something that has them, such as a path or a key"
    )]
    Outcome = [Stored];

    #[diagnostic::on_unimplemented(
        message = "a writer returns nothing, but this one returns `{Self}`",
        label = "needs to be `()` or `Result<(), E>`",
        note = "to hand something to the next stage, use a `#[processor]`"
    )]
    Nothing = [Empty];

    #[diagnostic::on_unimplemented(
        message = "a reader with `#[state]` returns the next item, or `None` at the end",
        label = "needs to be `Option<Item>` or `Result<Option<Item>, E>`",
        note = "for a page at a time, write `#[reader(paged)]`; to return an iterator, remove the `#[state]` parameter"
    )]
    CanEnd = [Yes];

    #[diagnostic::on_unimplemented(
        message = "a reader that returns one item a call needs `#[state]`, or a restart would lose its place",
        label = "this is one item, or none",
        note = "add a parameter such as `#[state] next: &mut u64`, or return an iterator"
    )]
    Whole = [Yes];

    #[diagnostic::on_unimplemented(
        message = "a chunk of 0 items would never get anywhere",
        label = "this is 0",
        note = "write 1 or more, or leave `chunk` out for 1000"
    )]
    ChunkSize = [Yes];

    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not an error type that a step can report",
        label = "its error needs `std::error::Error`, `Send` and `Sync`",
        note = "derive `thiserror::Error` for it, or use `anyhow::Error`, `batch_core::BoxError` or `String`"
    )]
    Reportable = [StageError];
}

/// What a chunk step may wrap its pipeline in, with `()` in the pipeline's place.
#[diagnostic::on_unimplemented(
    message = "a chunk step returns `impl ChunkStep`, bare or in a `Result`",
    label = "needs to be `impl ChunkStep` or `Result<impl ChunkStep, E>`",
    note = "`E` is a type that implements `std::error::Error + Send + Sync`, `anyhow::Error` or `String`"
)]
pub trait Built {
    /// Generated code names this to make the assertion.
    const MET: () = ();
    /// Why the pipeline could not be put together.
    type Error: StageError;

    /// Converts that error.
    fn pipeline<P>(built: Result<P, Self::Error>) -> Result<P> {
        built.map_err(Error::wrap)
    }
}

#[diagnostic::do_not_recommend]
impl<E: StageError> Built for Result<(), E> {
    type Error = E;
}

/// What a job returns.
#[diagnostic::on_unimplemented(
    message = "a job returns `JobResult`, not `{Self}`",
    label = "needs to be `JobResult` or `JobResult<T>`",
    note = "`?` turns any error into a job's failure"
)]
pub trait EndsJob {
    /// Generated code names this to make the assertion.
    const MET: () = ();
    /// What it returns when it completes.
    type Value;
}

#[diagnostic::do_not_recommend]
impl<T> EndsJob for JobResult<T> {
    type Value = T;
}

/// What a job's body may call.
#[diagnostic::on_unimplemented(
    message = "a job can only call steps and other jobs, and this function is neither",
    label = "not marked `#[step]` or `#[job]`",
    note = "a restart runs the job's body again, and only a step is sure to give the same answer then",
    note = "mark the function `#[step]` and add `?` to the call, or call it from inside a step"
)]
pub trait StepOrJob {
    /// Generated code names this to make the assertion.
    const MET: () = ();
    /// Its definition.
    const UNIT: Unit;
    /// A job computes this from those of its callees, which rustc refuses if they form a cycle.
    const NESTING: () = ();

    /// The type of the function that it was made of.
    fn function() -> std::any::TypeId;
}

/// Stands for a function that has no type of the same name.
pub struct PlainFunction;

impl PlainFunction {
    /// Named by a call that is refused for another reason.
    pub fn with() {}
}

/// Nothing implements this: naming it reports a call whose failure nothing deals with.
#[diagnostic::on_unimplemented(
    message = "a failure of `{Self}` would be ignored",
    label = "this gives a `JobResult`",
    note = "add `?` after the call to fail the job, or `match` on it at once to recover"
)]
pub trait Handled {
    /// Generated code names this to make the assertion.
    const MET: () = ();
}

/// Nothing implements this: it is asked of a name that the job's body does not bind.
#[diagnostic::on_unimplemented(
    message = "a job cannot pass a function on, because its graph could not follow the calls",
    label = "this is a function",
    note = "to run a step for each element, write `for x in list {{ step(x)?; }}`; move any other function into a step"
)]
pub trait Variable {}

/// Asks [`Variable`] of a name.
pub trait Unbound {
    #[doc(hidden)]
    fn is_not_a_variable<Expected>(&self) -> Expected
    where
        Self: Variable,
    {
        unreachable!("nothing implements `Variable`")
    }
}

impl<T> Unbound for T {}

/// What a job's body may give for a parameter of type `&Location`, or put in a `&[Location]`.
///
/// The macro sees only the name, so `T` may also be a `Location` of the user's own.
#[diagnostic::on_unimplemented(message = "expected `{T}`, found `{Self}`")]
pub trait PassesFor<T> {
    /// The stored form of the `T`.
    fn encode(&self) -> Result<Value>;

    /// The stored form of a list of them.
    fn encode_all(all: &[Self]) -> Result<Value>
    where
        Self: Sized,
    {
        all.iter().map(Self::encode).collect()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize, B: ?Sized + Borrow<T>> PassesFor<T> for B {
    fn encode(&self) -> Result<Value> {
        encode_argument::<T>(self.borrow())
    }
}

macro_rules! paths {
    ($($path:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl PassesFor<Location> for $path {
            fn encode(&self) -> Result<Value> {
                encode_argument(&Location::new(self))
            }
        }
    )*};
}

paths!(Path, &Path, PathBuf, &PathBuf, str, &str);
