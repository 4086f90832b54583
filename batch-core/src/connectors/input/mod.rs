//! The file readers. Each is an [`Input`] with one of the decoders of [`format`](crate::format).

mod checkpoint;
mod control_count;
mod example;
mod files;
mod formats;

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use checkpoint::FileCheckpoint;
pub use control_count::{Control, ControlCount, Counted};
#[cfg(feature = "xml")]
pub use formats::Xml;
pub use formats::{Csv, FileReader, FixedWidth, JsonArray, JsonLines, Lines};

use self::checkpoint::Earlier;
use self::files::Current;
use crate::files::{FileRef, StepFiles};
use crate::format::{Formats, ReadOptions};

/// Reads items of type `T` from files, with the decoder `D`.
///
/// Use it by the name for its format, such as [`Csv`] or [`FileReader`].
pub struct Input<D, T> {
    decoder: D,
    options: ReadOptions,
    selection: Selection,
    files: Vec<FileRef>,
    /// For each file, the stored size of it and all before it.
    sizes_through: Vec<u64>,
    earlier: Earlier,
    name: Arc<str>,
    current: Option<Current>,
    /// Whether the last file has been read to its end.
    finished: bool,
    step: Arc<StepFiles>,
    formats: Formats,
    item: PhantomData<fn() -> T>,
}

/// Which files to read.
enum Selection {
    List(Vec<PathBuf>),
    Pattern(PathBuf),
}

// No bounds on `T` here: where one failed, `from` would silently mean `From::from`.
impl<D: Default, T> Input<D, T> {
    /// Reads one file. A name that ends in `.gz` or `.zst` is decompressed.
    pub fn from(path: impl AsRef<Path>) -> Self {
        Self::from_files([path])
    }

    /// Reads these files, in this order, as one input.
    pub fn from_files(paths: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        Self::of(Selection::List(paths.into_iter().map(|path| path.as_ref().to_owned()).collect()))
    }

    /// Reads the files that match a pattern such as `in/*.csv`, sorted by path, as one input. The
    /// step fails if there is none.
    pub fn matching(pattern: impl AsRef<Path>) -> Self {
        Self::of(Selection::Pattern(pattern.as_ref().to_owned()))
    }

    fn of(selection: Selection) -> Self {
        Self {
            decoder: D::default(),
            options: ReadOptions::new(),
            selection,
            files: Vec::new(),
            sizes_through: Vec::new(),
            earlier: Earlier::default(),
            name: Arc::default(),
            current: None,
            finished: false,
            step: Arc::default(),
            formats: Formats::default(),
            item: PhantomData,
        }
    }

    /// The encoding of files that have no byte-order mark, such as `windows-1252` or
    /// `shift_jis`. The default is UTF-8.
    #[must_use]
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.options.encoding = Some(label.into());
        self
    }

    /// Passes over this many lines at the top of each file.
    #[must_use]
    pub fn skip_lines(mut self, lines: usize) -> Self {
        self.options.skip_lines = lines;
        self
    }

    /// The longest record to accept, in bytes. The default is 8 MiB.
    #[must_use]
    pub fn max_record_size(mut self, bytes: usize) -> Self {
        self.options.max_record_size = bytes;
        self
    }

    /// How dates are written, in [`strptime`](jiff::fmt::strtime) notation: `%d/%m/%Y`
    /// makes `03/04/2027` the third of April. A time may follow. ISO dates are still read.
    #[must_use]
    pub fn date_format(mut self, format: impl Into<String>) -> Self {
        self.options.locale.date_format = Some(format.into());
        self
    }

    /// Numbers are written like `1.234,5`.
    #[must_use]
    pub fn decimal_comma(mut self) -> Self {
        self.options.locale.decimal_mark = Some(',');
        self
    }

    /// Numbers are written like `1,234.5`, so `1,234` is a whole number.
    #[must_use]
    pub fn decimal_point(mut self) -> Self {
        self.options.locale.decimal_mark = Some('.');
        self
    }
}
