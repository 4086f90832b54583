//! The options that the file writers share.

use std::path::{Path, PathBuf};

use super::formats::{Format, LineFormat, Margin, TextFormat};
use super::writer::Session;
use crate::format::{TextStyle, Written};

type OfItem<'a, T, R> = Box<dyn Fn(&T) -> R + Send + Sync + 'a>;

/// Writes a header or a footer, given the file's count and total.
pub(super) type WriteMargin<'a> =
    Box<dyn Fn(u64, i64, TextStyle, &mut Vec<u8>) -> Written + Send + Sync + 'a>;

/// Writes items of type `T` to files in the format `F`.
///
/// Use it by the name for its format, such as [`CsvWriter`](super::CsvWriter) or
/// [`FileWriter`](super::FileWriter). A name that ends in `.gz` or `.zst` is compressed.
///
/// The output grows in a hidden folder beside it, and takes its real name when the step has written
/// its last item. A restart cuts it back to the checkpoint and goes on, so the result is byte for
/// byte that of an undisturbed run. If the unfinished output was changed or deleted, the step starts
/// over where that repeats nothing else, and is refused otherwise.
///
/// ```
/// use batch_core::connectors::LinesWriter;
///
/// let writer: LinesWriter<String> = LinesWriter::to("out/words.txt.gz")
///     .header("WORDS")
///     .footer(|count| format!("{count} words"))
///     .roll_over(100_000);
/// ```
#[must_use = "a writer does nothing until a step is given it"]
pub struct Output<'a, F, T> {
    pub(super) options: Options<'a, T>,
    pub(super) format: F,
    pub(super) session: Option<Session>,
}

pub(super) struct Options<'a, T> {
    pub path: PathBuf,
    pub encoding: Option<String>,
    pub crlf: bool,
    pub append: bool,
    pub in_place: bool,
    pub roll_over: Option<u64>,
    pub name_of: Option<OfItem<'a, T, PathBuf>>,
    pub header: Option<WriteMargin<'a>>,
    pub footer: Option<WriteMargin<'a>>,
    pub amount_of: Option<OfItem<'a, T, i64>>,
}

impl<'a, F: Format, T> Output<'a, F, T> {
    /// Writes to this path, and replaces any file there once the new one is whole.
    ///
    /// Missing folders are created. A file that is replaced passes its permissions on.
    pub fn to(path: impl AsRef<Path>) -> Self {
        let options = Options {
            path: path.as_ref().to_owned(),
            encoding: None,
            crlf: false,
            append: false,
            in_place: false,
            roll_over: None,
            name_of: None,
            header: None,
            footer: None,
            amount_of: None,
        };
        Self { options, format: F::default(), session: None }
    }

    /// Lets the output replace a file that this step reads. Without this, the step refuses to.
    pub fn in_place(mut self) -> Self {
        self.options.in_place = true;
        self
    }

    /// Starts a new file after every `items` items: `orders-00001.csv`, `orders-00002.csv`, and so on.
    ///
    /// Each has its own header and footer. Files that continue the numbering are removed if an earlier
    /// run of the job wrote them.
    pub fn roll_over(mut self, items: u64) -> Self {
        self.options.roll_over = Some(items);
        self
    }

    /// Takes the path for a folder, and writes each item to a file of its own there.
    ///
    /// `name` may include subfolders. A name that would leave the folder, or that an earlier item
    /// of the step has taken, is that record's error.
    ///
    /// ```
    /// # use batch_core::connectors::JsonLinesWriter;
    /// # struct Statement { customer: u32 }
    /// let writer = JsonLinesWriter::to("statements")
    ///     .file_per_item(|statement: &Statement| format!("{}.json", statement.customer));
    /// ```
    pub fn file_per_item<P: Into<PathBuf>>(
        mut self,
        name: impl Fn(&T) -> P + Send + Sync + 'a,
    ) -> Self {
        self.options.name_of = Some(Box::new(move |item| name(item).into()));
        self
    }
}

impl<F: TextFormat, T> Output<'_, F, T> {
    /// Writes in this encoding, such as `"windows-1252"`, `"shift_jis"` or `"utf-16le"`, not UTF-8.
    ///
    /// A character that the encoding lacks is that record's error.
    pub fn encoding(mut self, name: &str) -> Self {
        self.options.encoding = Some(name.to_owned());
        self
    }

    /// Ends lines with a carriage return and a line feed, not a line feed alone.
    pub fn crlf(mut self) -> Self {
        self.options.crlf = true;
        self
    }
}

impl<'a, F: LineFormat, T> Output<'a, F, T> {
    /// Keeps what the file holds, and adds to it. Headers are written only to a new or empty file.
    ///
    /// The file changes in one move at the end, so the step copies it first. If anyone else changes
    /// it in the meantime, the step refuses to replace it.
    pub fn append(mut self) -> Self {
        self.options.append = true;
        self
    }

    /// Starts each file with this text, or for fixed width with this record.
    pub fn header(mut self, header: impl Margin<F> + Send + Sync + 'a) -> Self {
        self.options.header = Some(Box::new(move |_, _, style, out| header.write(style, out)));
        self
    }

    /// Ends each file with text, or for fixed width a record, made from the number of its items.
    pub fn footer<M: Margin<F>>(mut self, footer: impl Fn(u64) -> M + Send + Sync + 'a) -> Self {
        self.options.footer =
            Some(Box::new(move |count, _, style, out| footer(count).write(style, out)));
        self
    }

    /// Like `footer`, with a control total too: the sum of `amount` over the file's items.
    ///
    /// ```
    /// # use batch_core::connectors::CsvWriter;
    /// # struct Payment { cents: i64 }
    /// let writer = CsvWriter::to("payments.csv").footer_with_total(
    ///     |payment: &Payment| payment.cents,
    ///     |count, total| format!("TOTAL,{count},{total}"),
    /// );
    /// ```
    pub fn footer_with_total<M: Margin<F>>(
        mut self,
        amount: impl Fn(&T) -> i64 + Send + Sync + 'a,
        footer: impl Fn(u64, i64) -> M + Send + Sync + 'a,
    ) -> Self {
        self.options.amount_of = Some(Box::new(amount));
        self.options.footer =
            Some(Box::new(move |count, total, style, out| footer(count, total).write(style, out)));
        self
    }
}

impl<F: Format, T> std::fmt::Debug for Output<'_, F, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct(F::NAME).field("path", &self.options.path).finish_non_exhaustive()
    }
}
