//! What can be done after a failed write: the choices for [`Writer::Recovery`](super::Writer::Recovery).

/// The writes vanish with the transaction, or on `roll_back`: exactly once.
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

/// One of the four types in this module.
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
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Kind {
        RollsBack,
        Idempotent,
        OneByOne,
        Irreversible,
    }

    pub trait Sealed {
        const KIND: Kind;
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

#[diagnostic::do_not_recommend]
impl Repeatable for RollsBack {}
#[diagnostic::do_not_recommend]
impl Repeatable for Idempotent {}
#[diagnostic::do_not_recommend]
impl Repeatable for OneByOne {}
