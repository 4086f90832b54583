//! Makes a writer's calls fail, for `check_writer`.

use std::fmt;

use super::Point;
use crate::Result;
use crate::connectors::OneOf;
use crate::item::{Context, Fault, Writer};

/// What goes wrong in one run. Items are counted from 0.
#[derive(Clone, Copy)]
pub(super) enum Trouble {
    None,
    Crash(Point),
    /// A call fails once, when this item has been written.
    Retry(usize),
    /// This item is one too many. Every call fails when it has been written.
    Skip(usize),
    /// The second half of every call is first written in two savepoints, and undone.
    Nest,
    /// Every call is prepared, and then written in two halves.
    Prepare,
    /// What the others are compared with: each item has a call of its own, and `culprit` is not asked.
    Singly,
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => {
                write!(f, "with no failures but the writer's own, where `culprit` counts")
            }
            Self::Crash(point) => write!(f, "after a crash at {point:?} and a restart"),
            Self::Retry(item) => write!(f, "after a failure at `items[{item}]` and a retry"),
            Self::Skip(item) => write!(f, "after an extra item at index {item} was skipped"),
            Self::Nest => write!(f, "after a rollback in nested savepoints"),
            Self::Prepare => write!(f, "with `write_prepared`"),
            Self::Singly => write!(f, "with one item a call"),
        }
    }
}

/// The writer's own error, or that of the check.
type Written<E> = Result<(), Fault<OneOf<E, &'static str>>>;

pub(super) struct Troubled<W> {
    writer: W,
    trouble: Trouble,
    culprit: Option<usize>,
}

impl<W> Troubled<W> {
    pub fn new(writer: W, trouble: Trouble) -> Self {
        Self { writer, trouble, culprit: None }
    }

    fn pass_on<T>(&mut self, items: &[T], context: &Context<'_>) -> Written<W::Error>
    where
        W: Writer<T>,
    {
        if items.is_empty() {
            return Ok(());
        }
        self.writer.write(items, context).map_err(|fault| fault.map(OneOf::First))
    }

    /// Writes the first item, then the others in an inner savepoint that is released, and undoes it all.
    fn write_and_undo<T>(&mut self, items: &[T], context: &Context<'_>) -> Result<()>
    where
        W: Writer<T>,
    {
        let transaction = context.transaction()?;
        transaction.savepoint();
        self.writer.savepoint()?;
        if self.pass_on(&items[..1], context).is_ok() {
            self.writer.savepoint()?;
            _ = self.pass_on(&items[1..], &context.from_item(1));
            self.writer.release()?;
        }
        self.writer.roll_back()?;
        transaction.roll_back_to_savepoint()
    }
}

impl<T: 'static, W: Writer<T>> Writer<T> for Troubled<W> {
    type Error = OneOf<W::Error, &'static str>;
    type Checkpoint = W::Checkpoint;
    type Recovery = W::Recovery;

    const TRANSPARENT: bool = W::TRANSPARENT;

    fn write(&mut self, items: &[T], context: &Context<'_>) -> Written<W::Error> {
        const STRUCK: &str = "the check has failed this write";
        let first = context.first_record as usize + context.origins[0].record as usize;
        let holds = |item: usize| (first..first + items.len()).contains(&item);
        self.culprit = None;
        let (count, then) = match self.trouble {
            Trouble::Singly => return self.pass_on(items, context),
            Trouble::Nest => {
                let (head, tail) = items.split_at(items.len() / 2);
                self.pass_on(head, context)?;
                let context = context.from_item(head.len());
                self.write_and_undo(tail, &context)?;
                return self.pass_on(tail, &context);
            }
            Trouble::Prepare
                if let Some(mut prepare) = self.writer.preparer()
                    && let Some(prepared) = prepare(items, None) =>
            {
                let half = items.len().div_ceil(2);
                return items.chunks(half).zip([0, half]).try_for_each(|(part, first)| {
                    let context = context.from_item(first);
                    let written = self.writer.write_prepared(part, &prepared, first, &context);
                    written.map_err(|fault| fault.map(OneOf::First))
                });
            }
            Trouble::Skip(item) if holds(item) => {
                (item - first + 1, Fault::Record(OneOf::Second(STRUCK)))
            }
            Trouble::Retry(item) if holds(item) => {
                self.trouble = Trouble::None;
                (item - first + 1, Fault::Call(OneOf::Second(STRUCK)))
            }
            _ => {
                let written = self.pass_on(items, context);
                self.culprit = self.writer.culprit();
                return written;
            }
        };
        self.pass_on(&items[..count], context).and(Err(then))
    }

    fn culprit(&self) -> Option<usize> {
        self.culprit
    }

    fn open(&mut self, from: Option<W::Checkpoint>, context: &Context<'_>) -> Result<()> {
        self.writer.open(from, context)
    }

    fn savepoint(&mut self) -> Result<()> {
        self.writer.savepoint()
    }

    fn release(&mut self) -> Result<()> {
        self.writer.release()
    }

    fn roll_back(&mut self) -> Result<()> {
        self.writer.roll_back()
    }

    fn checkpoint(&mut self) -> Result<W::Checkpoint> {
        self.writer.checkpoint()
    }

    fn finish(&mut self, context: &Context<'_>) -> Result<()> {
        self.writer.finish(context)
    }

    fn publish(&mut self) -> Result<()> {
        self.writer.publish()
    }
}
