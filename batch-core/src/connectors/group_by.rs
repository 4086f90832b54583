//! Making one item of consecutive records.

use crate::item::{Acknowledger, Context, Description, Effects, Fault, Reader, StageError, Trail};
use crate::{Error, RecordError, Result};

/// Adds grouping to every reader.
///
/// A group is read, committed and skipped as a whole, and a restart goes on at the first record of
/// the next one. A bad record makes a bad record of every group that it could belong to. The reader
/// is ahead of the commits, so its `read` does not get the transaction.
pub trait Grouped: Reader + Sized {
    /// Makes a `Vec` of each run of records with the same key.
    ///
    /// ```
    /// use batch_core::connectors::{Csv, Grouped};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Line {
    ///     invoice: u64,
    ///     cents: i64,
    /// }
    ///
    /// let invoices = Csv::<Line>::from("lines.csv").group_by(|line| line.invoice);
    /// ```
    ///
    /// A bad record has no key. If it lies between two groups, both are set aside with it.
    fn group_by<K, F>(self, key: F) -> Groups<Self, ByKey<F>>
    where
        K: PartialEq,
        F: FnMut(&Self::Item) -> K,
    {
        Groups::new(self, ByKey(key))
    }

    /// Makes a `Vec` of the records from one that is `first` to one that is `last`.
    ///
    /// ```
    /// use batch_core::connectors::{Grouped, Lines};
    ///
    /// let orders = Lines::from("orders.txt")
    ///     .group_between(|line| line.starts_with("BEGIN"), |line| line.starts_with("END"));
    /// ```
    ///
    /// A group that lacks either is a bad record.
    fn group_between<F, L>(self, first: F, last: L) -> Groups<Self, Between<F, L>>
    where
        F: FnMut(&Self::Item) -> bool,
        L: FnMut(&Self::Item) -> bool,
    {
        Groups::new(self, Between { first, last })
    }
}

impl<R: Reader> Grouped for R {}

/// Says where groups start and end.
pub trait Grouping<T> {
    /// Whether `next` starts a new group. `before` is the last good record of the current one, and
    /// `after_fault` says that a bad record lies between the two.
    fn starts(&mut self, before: Option<&T>, next: &T, after_fault: bool) -> bool;

    /// Whether this record is known to be the last of its group.
    fn ends(&mut self, _record: &T) -> bool {
        false
    }

    /// What is wrong with a group of good records, if it is not whole.
    fn flaw(&mut self, _group: &[T]) -> Option<&'static str> {
        None
    }
}

/// The boundaries of [`Grouped::group_by`].
pub struct ByKey<F>(F);

impl<T, K: PartialEq, F: FnMut(&T) -> K> Grouping<T> for ByKey<F> {
    fn starts(&mut self, before: Option<&T>, next: &T, after_fault: bool) -> bool {
        !after_fault && before.is_some_and(|before| self.0(before) != self.0(next))
    }
}

/// The boundaries of [`Grouped::group_between`].
pub struct Between<F, L> {
    first: F,
    last: L,
}

impl<T, F: FnMut(&T) -> bool, L: FnMut(&T) -> bool> Grouping<T> for Between<F, L> {
    fn starts(&mut self, _: Option<&T>, next: &T, _: bool) -> bool {
        (self.first)(next)
    }

    fn ends(&mut self, record: &T) -> bool {
        (self.last)(record)
    }

    fn flaw(&mut self, group: &[T]) -> Option<&'static str> {
        if !group.first().is_some_and(&mut self.first) {
            Some("the group that starts here lacks its opening record")
        } else if !group.last().is_some_and(&mut self.last) {
            Some("the group that starts here lacks its closing record")
        } else {
            None
        }
    }
}

/// The reader that [`Grouped`] makes.
pub struct Groups<R: Reader, B> {
    reader: R,
    grouping: B,
    max_records: usize,
    /// The first record of the next group, and the place before it.
    ahead: Option<(R::Item, R::Checkpoint)>,
    /// The notes of the record being read, or of the one in `ahead`.
    aside: Option<Trail>,
    /// A group whose end had not come when the reader had nothing more, and its notes.
    unfinished: Option<(Group<R>, Trail)>,
    ended: bool,
}

/// The group that is being read.
struct Group<R: Reader> {
    /// The place before its first record.
    start: Option<R::Checkpoint>,
    good: Vec<R::Item>,
    /// Its records, good or bad.
    count: usize,
    fault: Option<RecordError>,
    last_was_bad: bool,
}

impl<R: Reader, B> Groups<R, B> {
    /// The place before the records that are read, and not yet given.
    fn before_held(&self) -> Option<&R::Checkpoint> {
        let ahead = self.ahead.as_ref().map(|(_, before)| before);
        ahead.or_else(|| self.unfinished.as_ref()?.0.start.as_ref())
    }

    fn new(reader: R, grouping: B) -> Self {
        Self {
            reader,
            grouping,
            max_records: 100_000,
            ahead: None,
            aside: None,
            unfinished: None,
            ended: false,
        }
    }

    /// The most records in a group, which is held in memory. More fail the step. The default is
    /// 100,000.
    #[must_use]
    pub fn max_records(mut self, records: usize) -> Self {
        self.max_records = records;
        self
    }
}

impl<R, B> Reader for Groups<R, B>
where
    R: Reader<Checkpoint: Clone>,
    B: Grouping<R::Item> + Send,
{
    type Item = Vec<R::Item>;
    type Error = RecordError;
    type Checkpoint = R::Checkpoint;

    const EFFECTS: Effects = R::EFFECTS;
    const MAY_STALL: bool = R::MAY_STALL;

    fn open(&mut self, from: Option<R::Checkpoint>, context: &Context<'_>) -> Result<()> {
        (self.ahead, self.aside, self.unfinished, self.ended) = (None, None, None, false);
        self.reader.open(from, context)
    }

    fn read(
        &mut self,
        trail: &mut Trail,
        context: &Context<'_>,
    ) -> Result<Option<Self::Item>, Fault<RecordError>> {
        // What the reader did in the transaction for a record that is held back, such as taking it off
        // a table, would commit without that record.
        let context = &Context { transaction: None, ..*context };
        let aside = self.aside.get_or_insert_with(|| trail.aside());
        let mut group = match self.unfinished.take() {
            Some((group, mut notes)) => {
                trail.take_from(&mut notes);
                group
            }
            None => {
                Group { start: None, good: Vec::new(), count: 0, fault: None, last_was_bad: false }
            }
        };
        while !self.ended {
            let (record, before) = match self.ahead.take() {
                Some((record, before)) => (Ok(Some(record)), before),
                None => {
                    let before = self.reader.checkpoint()?;
                    (self.reader.read(aside, context), before)
                }
            };
            let is_last = match record {
                Ok(None) => {
                    self.ended = true;
                    break;
                }
                Err(Fault::Pending) => {
                    self.unfinished = Some((group, trail.put_aside()));
                    return Err(Fault::Pending);
                }
                Ok(Some(record))
                    if group.count > 0
                        && self.grouping.starts(group.good.last(), &record, group.last_was_bad) =>
                {
                    self.ahead = Some((record, before));
                    break;
                }
                Ok(Some(_)) | Err(Fault::Record(_)) if group.count == self.max_records => {
                    return Err(too_large(group.count, aside).into());
                }
                Ok(Some(record)) => {
                    let is_last = self.grouping.ends(&record);
                    group.good.push(record);
                    group.last_was_bad = false;
                    is_last
                }
                Err(Fault::Record(error)) => {
                    group.fault.get_or_insert_with(|| spoil(error, aside));
                    group.last_was_bad = true;
                    false
                }
                Err(other) => return Err(other.into_error().into()),
            };
            trail.take_from(aside);
            group.start.get_or_insert(before);
            group.count += 1;
            if is_last {
                break;
            }
        }
        let Group { good, count: 1.., fault, .. } = group else { return Ok(None) };
        let flaw = || self.grouping.flaw(&good).map(|flaw| RecordError::Malformed(flaw.into()));
        fault.or_else(flaw).map_or(Ok(Some(good)), |fault| Err(fault.into()))
    }

    fn checkpoint(&mut self) -> Result<R::Checkpoint> {
        self.before_held().cloned().map_or_else(|| self.reader.checkpoint(), Ok)
    }

    fn acknowledger(&mut self) -> Option<Acknowledger<R::Checkpoint>> {
        self.reader.acknowledger()
    }

    fn committed(&mut self, context: &Context<'_>) -> Result<()> {
        // The reader would also acknowledge the records in hand, which have not been committed.
        if self.before_held().is_some() { Ok(()) } else { self.reader.committed(context) }
    }

    fn progress(&self) -> Option<f64> {
        self.reader.progress()
    }

    fn describe() -> Description {
        R::describe()
    }
}

/// The fault of a group. It will be reported at the group's first record, so it names its own.
fn spoil(error: impl StageError, record: &Trail) -> RecordError {
    let error = Error::wrap(error);
    let place = record.first_place().map(|place| format!(" at {place}")).unwrap_or_default();
    let note = format!("(this record{place} spoils every group that it could belong to)");
    match error.record().cloned() {
        Some(RecordError::Value { column, value, reason }) => {
            RecordError::Value { column, value, reason: format!("{reason} {note}") }
        }
        _ => RecordError::Malformed(format!("{error} {note}")),
    }
}

fn too_large(limit: usize, record: &Trail) -> Error {
    let place = record.first_place().map(|place| format!("{place}: ")).unwrap_or_default();
    Error::new(format!(
        "{place}a group has more than {limit} records. Raise the limit with `.max_records(…)`"
    ))
}
