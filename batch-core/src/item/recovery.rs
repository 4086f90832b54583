//! What can be done after a failed write: the choices for [`Writer::Recovery`].

use std::marker::PhantomData;

use super::Writer;

/// It writes only through the step's transaction, and so keeps no checkpoint: exactly once.
#[derive(Debug)]
pub enum Transactional {}

/// It undoes its writes itself, in `open` and in `roll_back`: exactly once.
///
/// It does not build without `savepoint`, `release` and `roll_back`.
#[derive(Debug)]
pub enum RollsBack {}

/// Writing an item twice does no harm.
#[derive(Debug)]
pub enum Idempotent {}

/// Writes cannot be undone, so the writer gets one item a call, with a checkpoint after each.
#[derive(Debug)]
pub enum OneByOne {}

/// Nobody knows which items of a failed chunk were written, so neither `skip` nor `retry` compiles.
#[derive(Debug)]
pub enum Irreversible {}

/// One of the five types in this module.
pub trait Recovery: sealed::Sealed {}

/// A [`Recovery`] that allows `skip` and `retry`.
#[diagnostic::on_unimplemented(
    message = "`skip` and `retry` cannot follow this writer: after a failure, part of its chunk may already be written",
    label = "this would write some items twice",
    note = "let the writer take `&Transaction`, or one item at a time, or mark it `#[writer(idempotent)]` if writing twice does no harm"
)]
pub trait Repeatable: Recovery {}

pub(crate) use sealed::{Kind, Sealed};

mod sealed {
    /// What the executor tells apart.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Kind {
        RollsBack,
        Idempotent,
        OneByOne,
        Irreversible,
    }

    pub trait Sealed {
        const KIND: Kind;
        const IS_TRANSACTIONAL: bool = false;
    }
}

macro_rules! recoveries {
    ($($name:ident),*) => {$(
        impl Recovery for $name {}
        impl Sealed for $name {
            const KIND: Kind = Kind::$name;
        }
    )*};
}
recoveries!(RollsBack, Idempotent, OneByOne, Irreversible);

impl Recovery for Transactional {}
impl Sealed for Transactional {
    const KIND: Kind = Kind::RollsBack;
    const IS_TRANSACTIONAL: bool = true;
}

#[diagnostic::do_not_recommend]
impl Repeatable for Transactional {}
#[diagnostic::do_not_recommend]
impl Repeatable for RollsBack {}
#[diagnostic::do_not_recommend]
impl Repeatable for Idempotent {}
#[diagnostic::do_not_recommend]
impl Repeatable for OneByOne {}

/// Named by the default `savepoint`, `release` and `roll_back`, so that rustc evaluates it for just
/// those writers that lack one. No trait bound can tell whether a method was implemented.
pub(super) struct WithoutRollback<W: ?Sized, T>(PhantomData<(T, W)>);

impl<W: Writer<T> + ?Sized, T> WithoutRollback<W, T> {
    pub const ALLOWED: () = {
        let has_checkpoint = size_of::<W::Checkpoint>() > 0;
        match (W::Recovery::KIND, W::Recovery::IS_TRANSACTIONAL) {
            (Kind::RollsBack, false) => panic!("{}", NO_ROLLBACK),
            (_, true) if has_checkpoint => panic!("{}", STATE_OUTSIDE),
            _ => {}
        }
    };
}

const NO_ROLLBACK: &str = "this writer says `RollsBack`, but lacks `savepoint`, `release` or \
    `roll_back`, so `skip` and `retry` would write items twice. Implement all three, or say \
    `Transactional` if it writes only through the transaction";
const STATE_OUTSIDE: &str = "this writer says `Transactional`, but has a `Checkpoint`, which the \
    transaction cannot roll back. Say `RollsBack`, and implement `savepoint`, `release` and `roll_back`";
