//! Has rustc report a stage that does not fit once, and not again at each later call.

use std::convert::Infallible;

use crate::item::{Reader, Writer};

/// `T`, once rustc knows `Stage`, which is a type of the stage just added.
/// If that stage does not fit, the rest of the pipeline has no type to complain about.
pub type Once<Stage, T> = <Stage as Known>::Then<T>;

/// See [`Once`].
pub trait Known {
    /// `T`.
    type Then<T>;
}

impl<Stage> Known for Stage {
    type Then<T> = T;
}

/// Nothing implements this. rustc takes a lone implementation on trust and finds fault with it
/// later, over and over; given a second one that needs this, it tries both at once.
pub trait Never {}

/// Any [`Reader`]. `How` only keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a reader",
    label = "`read` needs a reader here",
    note = "a built-in one such as `Csv::<Order>::from(path)` needs `#[derive(Deserialize)]` on its items, and `FixedWidth` also `FixedLayout`",
    note = "a function marked `#[reader]` is passed as `name::with(…)`"
)]
pub trait Readable<How>: Reader {
    /// Known only if it is one.
    type Fits;
}

#[diagnostic::do_not_recommend]
impl<R: Reader> Readable<()> for R {
    type Fits = ();
}

#[diagnostic::do_not_recommend]
impl<R: Reader + Never> Readable<Infallible> for R {
    type Fits = ();
}

/// Any [`Writer`] of `T`. `How` only keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "this is not a writer of `{T}`, the items that the stage before it gives",
    label = "cannot write `{T}`",
    note = "a `#[writer]` function, passed as `name::with(…)`, must take `&[{T}]` or `&{T}`. Change its first parameter, or put a `#[processor]` before it",
    note = "a built-in writer such as `Table::new(…)` needs `#[derive(Serialize)]` on `{T}`; `FixedWidthWriter` also `FixedLayout`, and `LinesWriter` only `Display`"
)]
pub trait Writable<T, How>: Writer<T> {
    /// Known only if it is one.
    type Fits;
}

#[diagnostic::do_not_recommend]
impl<T, W: Writer<T>> Writable<T, ()> for W {
    type Fits = ();
}

#[diagnostic::do_not_recommend]
impl<T, W: Writer<T> + Never> Writable<T, Infallible> for W {
    type Fits = ();
}
