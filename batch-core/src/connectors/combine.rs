//! Several writers in one step: a tuple gives every item to each, and [`route`] to one of two.

use std::convert::Infallible;

use crate::item::recovery::{
    Idempotent, Irreversible, OneByOne, Recovery, RollsBack, Transactional,
};
use crate::item::{Context, Description, Fault, StageError, Writer};
use crate::{BoxError, Result};

/// The error of one of several writers, as `skip` and `retry` see it.
///
/// `when!(OneOf::First(RecordError::Duplicate(_)))` matches a duplicate in the first writer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OneOf<A, B, C = Infallible, D = Infallible> {
    /// The first writer failed.
    First(A),
    /// The second writer failed.
    Second(B),
    /// The third writer failed.
    Third(C),
    /// The fourth writer failed.
    Fourth(D),
}

impl<A: StageError, B: StageError, C: StageError, D: StageError> From<OneOf<A, B, C, D>>
    for BoxError
{
    fn from(error: OneOf<A, B, C, D>) -> Self {
        match error {
            OneOf::First(error) => error.into(),
            OneOf::Second(error) => error.into(),
            OneOf::Third(error) => error.into(),
            OneOf::Fourth(error) => error.into(),
        }
    }
}

/// How recoveries combine: the weaker one wins.
pub trait Strength: Recovery {
    /// Writers are called from the lowest rank up, so that an item which one refuses has not yet
    /// reached one that cannot take it back.
    const RANK: u8;
    /// When each item goes to one of the two writers.
    type Or<R: Strength>: Strength;
    /// When each item goes to both.
    type And<R: Strength>: Strength;
    type OrRollsBack: Strength;
    type OrIdempotent: Strength;
    type OrOneByOne: Strength;
    type AndOneByOne: Strength;
}

macro_rules! strengths {
    ($($name:ident, $rank:literal: $or:ty, $and:ty, $rolls_back:ty, $idempotent:ty, $or_one:ty, $and_one:ty;)*) => {$(
        impl Strength for $name {
            const RANK: u8 = $rank;
            type Or<R: Strength> = $or;
            type And<R: Strength> = $and;
            type OrRollsBack = $rolls_back;
            type OrIdempotent = $idempotent;
            type OrOneByOne = $or_one;
            type AndOneByOne = $and_one;
        }
    )*};
}

// Two one-by-one writers of one item cannot be retried: the first would get the item again.
strengths! {
    Transactional, 0: R, R, RollsBack, Idempotent, OneByOne, OneByOne;
    RollsBack, 0: R::OrRollsBack, R::OrRollsBack, Self, Idempotent, OneByOne, OneByOne;
    Idempotent, 1: R::OrIdempotent, R::OrIdempotent, Self, Self, OneByOne, OneByOne;
    OneByOne, 2: R::OrOneByOne, R::AndOneByOne, Self, Self, Self, Irreversible;
    Irreversible, 3: Self, Self, Self, Self, Self, Self;
}

/// The methods that only pass the call on to each writer.
macro_rules! forward {
    ($($writer:ident $index:tt),+) => {
        type Checkpoint = ($($writer::Checkpoint,)+);

        const TRANSPARENT: bool = $($writer::TRANSPARENT)&&+;

        fn savepoint(&mut self) -> Result<()> {
            $(self.$index.savepoint()?;)+
            Ok(())
        }

        fn release(&mut self) -> Result<()> {
            $(self.$index.release()?;)+
            Ok(())
        }

        fn roll_back(&mut self) -> Result<()> {
            $(self.$index.roll_back()?;)+
            Ok(())
        }

        fn finish(&mut self, context: &Context<'_>) -> Result<()> {
            $(self.$index.finish(context)?;)+
            Ok(())
        }

        fn publish(&mut self) -> Result<()> {
            $(self.$index.publish()?;)+
            Ok(())
        }

        fn open(&mut self, from: Option<Self::Checkpoint>, context: &Context<'_>) -> Result<()> {
            match from {
                Some(from) => { $(self.$index.open(Some(from.$index), context)?;)+ }
                None => { $(self.$index.open(None, context)?;)+ }
            }
            Ok(())
        }

        fn checkpoint(&mut self) -> Result<Self::Checkpoint> {
            Ok(($(self.$index.checkpoint()?,)+))
        }

        fn describe() -> Description {
            let each = [$($writer::describe()),+];
            each.into_iter().reduce(Description::and).unwrap_or_else(Description::of::<Self>)
        }
    };
}

macro_rules! weakest {
    ($last:ident) => { $last::Recovery };
    ($first:ident, $($rest:ident),+) => { <$first::Recovery as Strength>::And<weakest!($($rest),+)> };
}

macro_rules! tuple {
    ($($writer:ident $index:tt $variant:ident),+) => {
        /// Gives every item to each writer. An item that one refuses is rolled back in the others.
        impl<T, $($writer: Writer<T, Recovery: Strength>),+> Writer<T> for ($($writer,)+) {
            type Error = OneOf<$($writer::Error),+>;
            type Recovery = weakest!($($writer),+);

            forward!($($writer $index),+);

            fn write(&mut self, items: &[T], context: &Context<'_>) -> Result<(), Fault<Self::Error>> {
                for rank in 0..=Irreversible::RANK {
                    $(if <$writer::Recovery as Strength>::RANK == rank {
                        self.$index.write(items, context).map_err(|fault| fault.map(OneOf::$variant))?;
                    })+
                }
                Ok(())
            }
        }
    };
}

tuple!(A 0 First, B 1 Second);
tuple!(A 0 First, B 1 Second, C 2 Third);
tuple!(A 0 First, B 1 Second, C 2 Third, D 3 Fourth);

/// Gives the items that pass `test` to one writer, and the others to another.
///
/// Either may itself be a route or a tuple. Both resume from the step's one checkpoint.
///
/// ```
/// use batch_core::connectors::{LinesWriter, route};
///
/// let writer = route(
///     |number: &u32| number % 2 == 0,
///     LinesWriter::<u32>::to("even.txt"),
///     LinesWriter::<u32>::to("odd.txt"),
/// );
/// ```
pub fn route<T, F: Fn(&T) -> bool, A, B>(test: F, passed: A, others: B) -> Route<F, A, B> {
    Route(passed, others, test, None)
}

/// The writer that [`route`] makes.
#[derive(Debug)]
#[must_use = "a writer does nothing until a step is given it"]
pub struct Route<F, A, B>(A, B, F, Option<usize>);

impl<T, F, A, B> Writer<T> for Route<F, A, B>
where
    F: Fn(&T) -> bool,
    A: Writer<T, Recovery: Strength>,
    B: Writer<T, Recovery: Strength>,
{
    type Error = OneOf<A::Error, B::Error>;
    type Recovery = <A::Recovery as Strength>::Or<B::Recovery>;

    forward!(A 0, B 1);

    fn write(&mut self, items: &[T], context: &Context<'_>) -> Result<(), Fault<Self::Error>> {
        let Self(passed, others, test, last_culprit) = self;
        let verdicts: Vec<bool> = items.iter().map(&*test).collect();
        let mut start = 0;
        // Items cannot be cloned, so each writer gets the runs that lie next to each other.
        for run in verdicts.chunk_by(|one, next| one == next) {
            let (part, context) = (&items[start..start + run.len()], context.from_item(start));
            let outcome = if run[0] {
                passed
                    .write(part, &context)
                    .map_err(|fault| (fault.map(OneOf::First), passed.culprit()))
            } else {
                others
                    .write(part, &context)
                    .map_err(|fault| (fault.map(OneOf::Second), others.culprit()))
            };
            if let Err((fault, culprit)) = outcome {
                *last_culprit = culprit.map(|index| start + index);
                return Err(fault);
            }
            start += run.len();
        }
        Ok(())
    }

    fn culprit(&self) -> Option<usize> {
        self.3
    }
}
