//! What each format adds to a file writer.

use std::io::{BufRead, Seek, Write};
use std::path::Path;

use super::TextStyle;
use crate::error::Fault;
use crate::record::walk::Done;
use crate::{RecordError, Result};

/// What was to be written, or a fault.
pub(crate) type Written<T = ()> = Result<T, Fault<RecordError>>;

/// Turns items into the bytes of a file. The [module](super) has an example.
///
/// It appends to `out`, in UTF-8 unless it is binary. What it leaves there after a fault is dropped.
///
/// It must remember nothing from one call to the next but what `prepare` found: writes are rolled
/// back, a restart goes on with a new encoder, and a clone may encode items ahead of their turn. What
/// a file's first item decides, such as its columns, is the `state`, which is checkpointed. Whatever
/// depends on other items is the work of [`assemble`](Self::assemble).
#[diagnostic::on_unimplemented(
    message = "this file writer cannot write `{T}`",
    note = "its items need `#[derive(Serialize)]`; for `FixedWidthWriter` also `#[derive(FixedLayout)]`",
    note = "`LinesWriter` takes items that implement `Display`, and `RejectsWriter` takes `SkippedRecord`"
)]
#[allow(unused_variables)]
pub trait Encoder<T>: Send {
    /// Checks its options, and gets ready for files with this name.
    fn prepare(&mut self, path: &Path) -> Result<()> {
        Ok(())
    }

    /// How its records make a file.
    fn framing(&self) -> Framing {
        Framing::Document
    }

    /// Whether UTF-8 gets a byte-order mark.
    fn wants_byte_order_mark(&self) -> bool {
        false
    }

    /// Appends what comes before the first item, if there is one, and gives the file's state.
    fn opening(
        &mut self,
        first: Option<&T>,
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written<Vec<String>> {
        Ok(Vec::new())
    }

    /// Appends an item. One that the format cannot hold is a [`Fault::Record`], which can be skipped.
    fn item(
        &mut self,
        item: &T,
        is_first: bool,
        state: &[String],
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written;

    /// Appends what follows the last of a file's `items`.
    fn closing(&self, items: u64, state: &[String], style: TextStyle, out: &mut Vec<u8>) {}

    /// Makes a [binary](Framing::Binary) file of all that the other methods have appended for it.
    ///
    /// This is the place for a library's writer that cannot resume: after a crash it is called again.
    /// The same spool must give the same bytes, so leave out the time of day.
    fn assemble(
        &self,
        spool: &mut dyn Spool,
        state: &[String],
        file: &mut (dyn Write + Send),
    ) -> Result<()> {
        Ok(std::io::copy(spool, file).map(drop)?)
    }
}

/// How records make a file, which decides the options that a writer accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framing {
    /// Text with one record a line. It takes every option.
    Lines,
    /// Other text, which refuses `append`, `header` and `footer`.
    Document,
    /// Bytes, which also refuse `encoding`, `crlf`, `.gz` and `.zst`. They wait in a [`Spool`] until
    /// the file's last item.
    Binary,
}

/// What a binary encoder has appended for one file. It lasts through commits and crashes.
pub trait Spool: BufRead + Seek {}

impl<S: BufRead + Seek> Spool for S {}

/// Appends a value's `Display` text.
#[inline]
pub(super) fn append_display(value: &(impl std::fmt::Display + ?Sized), out: &mut Vec<u8>) -> Done {
    // Through `io::Write`, an error from `Display` would be a panic.
    struct Append<'a>(&'a mut Vec<u8>);

    impl std::fmt::Write for Append<'_> {
        #[inline]
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.extend_from_slice(text.as_bytes());
            Ok(())
        }
    }

    std::fmt::Write::write_fmt(&mut Append(out), format_args!("{value}"))
        .map_err(serde::ser::Error::custom)
}
