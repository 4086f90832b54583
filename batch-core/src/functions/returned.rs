//! Tells `U`, `Option<U>` and `Result<U, E>` apart by type, so that aliases work.
//!
//! Blanket implementations for these would overlap. But an inherent constant of [`Probe`] hides the
//! constant of the same name in [`Otherwise`], so generated code can compute a number for a
//! concrete type, and that number picks the implementation of [`Returned`].

use std::convert::Infallible;
use std::marker::PhantomData;
use std::task::Poll;

use crate::executor::Repeat;

const BARE: u8 = 0;
const OPTION: u8 = 1;
const RESULT: u8 = 2;
const NESTED: u8 = 4;

/// `Probe::<T>::OUTER | Probe::<T>::INNER` is the shape of `T`.
pub struct Probe<T: ?Sized>(PhantomData<T>);

/// The answers for a type that is neither an `Option` nor a `Result`.
pub trait Otherwise {
    /// Whether it is an `Option` or a `Result`.
    const OUTER: u8 = BARE;
    /// Whether the one holds the other.
    const INNER: u8 = BARE;
    /// Whether it is a `Result`.
    const FALLIBLE: u8 = BARE;
    /// Whether it is a `Repeat`.
    const REPEATS: bool = false;
    /// Whether it is a `Poll`, bare or in a `Result`.
    const POLLS: bool = false;

    /// The size of a value, if its type is `Serialize`.
    #[inline]
    fn size<T>(_: &T) -> Option<usize> {
        None
    }
}

impl<T: ?Sized> Otherwise for Probe<T> {}

#[allow(missing_docs, reason = "described in `Otherwise`")]
mod answers {
    use super::{NESTED, OPTION, Poll, Probe, RESULT, Repeat};

    impl<T: serde::Serialize> Probe<T> {
        #[inline]
        pub fn size(value: &T) -> Option<usize> {
            Some(crate::functions::size::deep_size(value))
        }
    }

    impl<T> Probe<Repeat<T>> {
        pub const REPEATS: bool = true;
    }

    impl<T> Probe<Poll<T>> {
        pub const POLLS: bool = true;
    }

    impl<T, E> Probe<Result<Poll<T>, E>> {
        pub const POLLS: bool = true;
    }

    impl<T> Probe<Option<T>> {
        pub const OUTER: u8 = OPTION;
    }

    impl<T, E> Probe<Result<T, E>> {
        pub const OUTER: u8 = RESULT;
        pub const FALLIBLE: u8 = RESULT;
    }

    impl<T, E> Probe<Option<Result<T, E>>> {
        pub const INNER: u8 = NESTED;
    }

    impl<T, E> Probe<Result<Option<T>, E>> {
        pub const INNER: u8 = NESTED;
    }
}

/// A return value, seen as a value, nothing or an error.
pub trait Returned<const SHAPE: u8> {
    /// What is inside the `Option` and the `Result`.
    type Value;
    /// The error, or `Infallible`.
    type Error;

    /// Brings the value into the one form that covers all shapes.
    fn sort(self) -> Result<Option<Self::Value>, Self::Error>;
}

macro_rules! shapes {
    ($($shape:expr, <$($generic:ident),*> $type:ty, $error:ty, $sort:expr;)*) => {$(
        impl<$($generic),*> Returned<{ $shape }> for $type {
            type Value = T;
            type Error = $error;

            #[inline]
            fn sort(self) -> Result<Option<T>, $error> {
                $sort(self)
            }
        }
    )*};
}

shapes! {
    BARE, <T> T, Infallible, |value| Ok(Some(value));
    OPTION, <T> Option<T>, Infallible, Ok;
    RESULT, <T, E> Result<T, E>, E, |result: Self| result.map(Some);
    OPTION | NESTED, <T, E> Option<Result<T, E>>, E, Option::transpose;
    RESULT | NESTED, <T, E> Result<Option<T>, E>, E, std::convert::identity;
}

/// Whether a return value of this shape can say "nothing".
pub const fn is_optional(shape: u8) -> bool {
    shape & (OPTION | NESTED) != 0
}

/// A return value, seen as a value or an error. An `Option` is a value like any other.
pub trait Fallible<const SHAPE: u8> {
    /// What is inside the `Result`.
    type Value;
    /// The error, or `Infallible`.
    type Error;

    /// Wraps a bare value.
    fn into_result(self) -> Result<Self::Value, Self::Error>;
}

impl<T> Fallible<BARE> for T {
    type Value = T;
    type Error = Infallible;

    #[inline]
    fn into_result(self) -> Result<T, Infallible> {
        Ok(self)
    }
}

impl<T, E> Fallible<RESULT> for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn into_result(self) -> Self {
        self
    }
}

/// What one call of a reader with `#[state]` gives.
pub trait Polled<const POLLS: bool> {
    /// The same without the `Poll`.
    type Ready;

    /// Moves the `Poll` to the outside, or adds one.
    fn into_poll(self) -> Poll<Self::Ready>;
}

impl<T> Polled<false> for T {
    type Ready = T;

    #[inline]
    fn into_poll(self) -> Poll<T> {
        Poll::Ready(self)
    }
}

impl<T> Polled<true> for Poll<T> {
    type Ready = T;

    fn into_poll(self) -> Self {
        self
    }
}

impl<T, E> Polled<true> for Result<Poll<T>, E> {
    type Ready = Result<T, E>;

    fn into_poll(self) -> Poll<Result<T, E>> {
        self.map_or_else(|error| Poll::Ready(Err(error)), |poll| poll.map(Ok))
    }
}

/// What one call of a tasklet gives.
pub trait Round<const REPEATS: bool> {
    /// The tasklet's result.
    type Output;

    /// A tasklet that does not repeat is done after one call.
    fn into_repeat(self) -> Repeat<Self::Output>;
}

impl<T> Round<false> for T {
    type Output = T;

    fn into_repeat(self) -> Repeat<T> {
        Repeat::Done(self)
    }
}

impl<T> Round<true> for Repeat<T> {
    type Output = T;

    fn into_repeat(self) -> Self {
        self
    }
}
