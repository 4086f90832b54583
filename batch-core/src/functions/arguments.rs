//! The configuration and resources that a stage holds for its function.

use std::any::TypeId;
use std::borrow::{Borrow, Cow};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::item::Context;
use crate::pipeline::Never;
use crate::storage::Location;
use crate::{Error, Result};

/// What `with` accepts for a parameter of type `&C`. `How` only keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "expected `{C}` or `&{C}`, found `{Self}`",
    label = "the function takes `&{C}` here",
    note = "`with` takes the function's configuration parameters, in their order"
)]
pub trait Lends<C: ?Sized, How> {
    /// What the stage keeps.
    type Kept: Borrow<C>;

    /// Converts the argument, once.
    fn keep(self) -> Self::Kept;
}

/// Lent through `Borrow`.
pub enum Borrowed {}

/// Lent the way a call would coerce it, as `&PathBuf` is to `&Path`.
pub enum Coerced {}

#[diagnostic::do_not_recommend]
impl<C: ?Sized, B: Borrow<C>> Lends<C, Borrowed> for B {
    type Kept = B;

    fn keep(self) -> B {
        self
    }
}

/// Never used; see [`Never`].
pub enum Unlent {}

#[diagnostic::do_not_recommend]
impl<C: ?Sized, B: Borrow<C> + Never> Lends<C, Unlent> for B {
    type Kept = B;

    fn keep(self) -> B {
        self
    }
}

macro_rules! coerced {
    ($([$($generics:tt)*] $from:ty => $to:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, $($generics)*> Lends<$to, Coerced> for &'a $from {
            type Kept = &'a $to;

            fn keep(self) -> &'a $to {
                self.as_ref()
            }
        }
    )*};
}

coerced! {
    [] PathBuf => Path;
    [] str => Path;
    [] String => Path;
    [] String => str;
    [] Location => Path;
    [T] Vec<T> => [T];
    [T, const N: usize] [T; N] => [T];
}

/// An item that a parameter such as `&str` accepts.
#[diagnostic::on_unimplemented(
    message = "this stage takes `&{T}`, but the stage before it gives `{Self}`",
    label = "needs to take `&{Self}`",
    note = "change its first parameter, or put a `#[processor]` before it that makes what it takes"
)]
pub trait ItemOf<T: ?Sized>: Borrow<T> {
    /// A type that rustc knows only if the item fits; see [`Once`](crate::pipeline::Once).
    type Fits;
}

macro_rules! items {
    ($($generics:tt $lent:ty: $($item:ty),*;)*) => {$($(item_of!($generics $lent, $item);)*)*};
}

macro_rules! item_of {
    ([$($generics:tt)*] $lent:ty, $item:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> ItemOf<$lent> for $item {
            type Fits = ();
        }
    };
}

items! {
    [] str: String, Box<str>, Arc<str>, Cow<'static, str>, &'static str;
    [] Path: PathBuf, Location, Box<Path>, Arc<Path>, &'static Path;
    [T] [T]: Vec<T>, Box<[T]>, Arc<[T]>;
    [T, const N: usize] [T]: [T; N];
}

/// Configuration that a function takes by value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is configuration taken by value, so each call needs a clone of it",
    label = "this is not `Clone`",
    note = "take `&{Self}` instead"
)]
pub trait ByValue: Sized {
    /// The value for one call.
    fn for_call(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> ByValue for T {
    #[inline]
    fn for_call(&self) -> Self {
        self.clone()
    }
}

/// `PathProbe::<T>::path` gives the value if it is a path. An inherent function hides that of [`NoPath`].
pub struct PathProbe<T: ?Sized>(PhantomData<T>);

/// The answer for any other type.
pub trait NoPath<T: ?Sized> {
    /// `None`.
    fn path(_value: &T) -> Option<&Path> {
        None
    }
}

impl<T: ?Sized> NoPath<T> for PathProbe<T> {}

impl<T: ?Sized + AsRef<Path>> PathProbe<T> {
    /// The value, as a path.
    pub fn path(value: &T) -> Option<&Path> {
        Some(value.as_ref())
    }
}

/// A resource, looked up on the first call.
pub struct Resource<R>(OnceLock<Arc<R>>);

impl<R> Default for Resource<R> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<R: Send + Sync + 'static> Resource<R> {
    /// The resource. It is borrowed from the stage, so that an iterator may keep it.
    #[inline]
    pub fn get(&self, context: &Context<'_>) -> Result<&R> {
        match self.0.get() {
            Some(resource) => Ok(resource),
            None => self.look_up(context),
        }
    }

    #[cold]
    fn look_up(&self, context: &Context<'_>) -> Result<&R> {
        context.resource::<R>()?;
        let shared = Arc::clone(&context.scope.services.resources[&TypeId::of::<R>()]);
        let resource = shared.downcast().map_err(|_| Error::new("a resource has changed type"))?;
        Ok(self.0.get_or_init(|| resource))
    }
}
