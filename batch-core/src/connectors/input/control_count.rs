//! Checking a file's header and trailer.

use serde::{Deserialize, Serialize};

use crate::item::{Acknowledger, Context, Description, Effects, Fault, Reader, Trail};
use crate::{Error, Result};

/// What a record is to a file with a control count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Control<T> {
    /// Opens the file, or one batch in it.
    Header,
    /// An item.
    Detail(T),
    /// Closes it, and says how many details there were.
    Trailer(u64),
}

/// Adds [`control_count`](Self::control_count) to every reader.
pub trait Counted: Reader + Sized {
    /// Reads the details between a header and a trailer, and fails the step if either is missing
    /// or the trailer's count is wrong.
    ///
    /// ```
    /// use batch_core::connectors::{Control, Counted, Csv};
    ///
    /// #[derive(serde::Deserialize)]
    /// enum Line {
    ///     H,
    ///     D { account: String, cents: i64 },
    ///     T { count: u64 },
    /// }
    ///
    /// let payments = Csv::<Line>::from("payments.csv").control_count(|line| match line {
    ///     Line::H => Control::Header,
    ///     Line::D { account, cents } => Control::Detail((account, cents)),
    ///     Line::T { count } => Control::Trailer(count),
    /// });
    /// ```
    ///
    /// A bad record between the two counts as a detail. Another header may follow a trailer. The
    /// count is checked when the trailer is reached, so the chunks before it have committed by then.
    /// A restart keeps the count.
    fn control_count<T, F>(self, sort: F) -> ControlCount<Self, F>
    where
        F: FnMut(Self::Item) -> Control<T>,
    {
        ControlCount {
            reader: self,
            sort,
            needs_header: true,
            tally: Tally::Start,
            aside: None,
            landmark: None,
        }
    }
}

impl<R: Reader> Counted for R {}

/// The reader that [`Counted::control_count`] makes.
pub struct ControlCount<R, F> {
    reader: R,
    sort: F,
    needs_header: bool,
    tally: Tally,
    /// Keeps headers and trailers out of the raw record of the detail that follows them.
    aside: Option<Trail>,
    /// The place of the last header or trailer.
    landmark: Option<String>,
}

/// How far a [`ControlCount`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tally {
    /// Nothing has been read.
    Start,
    /// This many details have been read, and their trailer has not.
    Open(u64),
    /// The last record was a trailer.
    Closed,
}

impl<R, F> ControlCount<R, F> {
    /// The file has a trailer, but need not have a header.
    #[must_use]
    pub fn without_header(mut self) -> Self {
        self.needs_header = false;
        self
    }
}

impl<R, F, T> Reader for ControlCount<R, F>
where
    R: Reader,
    F: FnMut(R::Item) -> Control<T> + Send,
    T: Send + 'static,
{
    type Item = T;
    type Error = R::Error;
    type Checkpoint = (R::Checkpoint, Tally);

    const EFFECTS: Effects = R::EFFECTS;
    const MAY_STALL: bool = R::MAY_STALL;

    fn open(&mut self, from: Option<Self::Checkpoint>, context: &Context<'_>) -> Result<()> {
        self.tally = from.as_ref().map_or(Tally::Start, |(_, tally)| *tally);
        self.reader.open(from.map(|(place, _)| place), context)
    }

    fn read(
        &mut self,
        trail: &mut Trail,
        context: &Context<'_>,
    ) -> Result<Option<T>, Fault<R::Error>> {
        let aside = self.aside.get_or_insert_with(|| trail.aside());
        loop {
            let count = match self.tally {
                Tally::Open(count) => Some(count),
                _ => (!self.needs_header).then_some(0),
            };
            let record = self.reader.read(aside, context).map(|record| record.map(&mut self.sort));
            let refuse = |error: Error| match (aside.first_place(), &self.landmark) {
                (Some(place), _) => Fault::Fatal(error.context(place)),
                (_, Some(place)) => Fault::Fatal(error.context(format_args!("after {place}"))),
                _ => Fault::Fatal(error),
            };
            let (detail, count) = match (record, count) {
                (Ok(Some(Control::Detail(item))), Some(count)) => (Ok(Some(item)), count),
                (Err(Fault::Record(error)), Some(count)) => (Err(Fault::Record(error)), count),
                (Err(fault @ Fault::Record(_)), None) => {
                    return Err(refuse(fault.into_error().context("expected a header")));
                }
                (Err(fault), _) => return Err(fault),
                (Ok(record), _) => {
                    self.tally = after(self.tally, count, record.as_ref()).map_err(refuse)?;
                    self.landmark = std::mem::replace(aside, trail.aside()).first_place();
                    if record.is_none() {
                        return Ok(None);
                    }
                    continue;
                }
            };
            self.tally = Tally::Open(count + 1);
            trail.take_from(aside);
            return detail;
        }
    }

    fn checkpoint(&mut self) -> Result<Self::Checkpoint> {
        Ok((self.reader.checkpoint()?, self.tally))
    }

    fn acknowledger(&mut self) -> Option<Acknowledger<Self::Checkpoint>> {
        let mut acknowledge = self.reader.acknowledger()?;
        Some(Box::new(move |(checkpoint, _), context| acknowledge(checkpoint, context)))
    }

    fn committed(&mut self, context: &Context<'_>) -> Result<()> {
        self.reader.committed(context)
    }

    fn holds_records(&self) -> bool {
        self.reader.holds_records()
    }

    fn progress(&self) -> Option<f64> {
        self.reader.progress()
    }

    fn describe() -> Description {
        R::describe()
    }
}

/// The tally after anything but a detail in its place. `count` is `None` where a header is due.
fn after<T>(tally: Tally, count: Option<u64>, record: Option<&Control<T>>) -> Result<Tally> {
    let fault = match (record, tally, count) {
        (None, Tally::Closed, _) => return Ok(tally),
        (Some(Control::Header), Tally::Start | Tally::Closed, _) => return Ok(Tally::Open(0)),
        (Some(&Control::Trailer(said)), _, Some(count)) if said == count => {
            return Ok(Tally::Closed);
        }
        (Some(Control::Trailer(said)), _, Some(count)) => {
            format!("the trailer counts {said} details, and there are {count}")
        }
        (Some(Control::Header), ..) => "a header comes before the trailer of the one above".into(),
        (Some(_), Tally::Closed, _) => "a record follows the trailer".into(),
        (Some(_), ..) => "the header is missing".into(),
        (None, ..) => {
            format!(
                "the input ends after {} details, with no trailer. It may be cut short",
                count.unwrap_or(0)
            )
        }
    };
    Err(Error::new(fault))
}
