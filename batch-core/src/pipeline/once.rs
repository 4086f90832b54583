//! Has rustc report a stage that does not fit once, and not again at each later call.

use std::convert::Infallible;

use crate::item::Reader;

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
