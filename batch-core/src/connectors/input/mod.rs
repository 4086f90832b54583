//! The file readers.
//!
//! `bytes` and `text` turn a path into a window of text, and `files` goes from file to file and
//! resumes. Each format is a `Parser` on top of those, and `record` makes items of what it finds.

/// Gives a struct with a `files: Files<_>` field what all file readers have in common.
macro_rules! file_reader {
    ($reader:ident $(<$item:ident $(: $bound:path)?>)?, item = $read:ty) => {
        // No bounds here: where one failed, `from` would silently mean `From::from`.
        impl $(<$item>)? $reader $(<$item>)? {
            /// Reads one file. A name that ends in `.gz` or `.zst` is decompressed.
            pub fn from(path: impl AsRef<std::path::Path>) -> Self {
                Self::from_files([path])
            }

            /// Reads these files, in this order, as one input.
            pub fn from_files(paths: impl IntoIterator<Item: AsRef<std::path::Path>>) -> Self {
                let paths = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
                Self { files: Files::new($crate::connectors::input::files::Selection::List(paths), Default::default()) }
            }

            /// Reads the files that match a pattern such as `in/*.csv`, sorted by path, as one
            /// input. The step fails if there is none.
            pub fn matching(pattern: impl AsRef<std::path::Path>) -> Self {
                let selection = $crate::connectors::input::files::Selection::Pattern(pattern.as_ref().to_owned());
                Self { files: Files::new(selection, Default::default()) }
            }

            /// The encoding of files that have no byte-order mark, such as `windows-1252` or
            /// `shift_jis`. The default is UTF-8.
            #[must_use]
            pub fn encoding(mut self, label: impl Into<String>) -> Self {
                self.files.options.encoding = Some(label.into());
                self
            }

            /// Passes over this many lines at the top of each file.
            #[must_use]
            pub fn skip_lines(mut self, lines: usize) -> Self {
                self.files.options.skip_lines = lines;
                self
            }

            /// The longest record to accept, in bytes. The default is 8 MiB.
            #[must_use]
            pub fn max_record_size(mut self, bytes: usize) -> Self {
                self.files.options.max_record_size = bytes;
                self
            }
        }

        $(impl<$item> $reader<$item> {
            /// How dates are written, in [`strptime`](jiff::fmt::strtime) notation: `%d/%m/%Y`
            /// makes `03/04/2027` the third of April. A time may follow. ISO dates are still read.
            #[must_use]
            pub fn date_format(mut self, format: impl Into<String>) -> Self {
                self.files.options.locale.date_format = Some(format.into());
                self
            }

            /// Numbers are written like `1.234,5`.
            #[must_use]
            pub fn decimal_comma(mut self) -> Self {
                self.files.options.locale.decimal_mark = Some(',');
                self
            }

            /// Numbers are written like `1,234.5`, so `1,234` is a whole number.
            #[must_use]
            pub fn decimal_point(mut self) -> Self {
                self.files.options.locale.decimal_mark = Some('.');
                self
            }
        })?

        impl $(<$item: serde::de::DeserializeOwned + Send + 'static $(+ $bound)?>)? $crate::item::Reader
            for $reader $(<$item>)?
        {
            type Item = $read;
            type Error = $crate::RecordError;
            type Checkpoint = $crate::connectors::FileCheckpoint;

            const EFFECTS: $crate::item::Effects = $crate::item::Effects::Pure;
            // Unless it reads a pipe, which it says as it opens.
            const MAY_STALL: bool = false;

            fn open(
                &mut self,
                from: Option<Self::Checkpoint>,
                context: &$crate::item::Context<'_>,
            ) -> $crate::Result<()> {
                self.files.open(from, context)
            }

            #[inline]
            fn read(
                &mut self,
                trail: &mut $crate::item::Trail,
                _: &$crate::item::Context<'_>,
            ) -> Result<Option<$read>, $crate::item::Fault<$crate::RecordError>> {
                self.files.read(trail)
            }

            fn checkpoint(&mut self) -> $crate::Result<Self::Checkpoint> {
                Ok(self.files.checkpoint())
            }

            fn progress(&self) -> Option<f64> {
                self.files.progress()
            }

            fn describe() -> $crate::item::Description {
                $crate::item::Description::of::<Self>()$(.giving::<$item>())?
            }
        }
    };
}

mod by_extension;
mod bytes;
mod checkpoint;
mod control_count;
mod csv;
mod example;
mod files;
mod fixed_width;
mod json;
mod lines;
mod parser;
mod text;
#[cfg(feature = "xml")]
mod xml;

pub use by_extension::FileReader;
pub use checkpoint::FileCheckpoint;
pub use control_count::{Control, ControlCount, Counted};
pub use csv::Csv;
pub use fixed_width::FixedWidth;
pub use json::{JsonArray, JsonLines};
pub use lines::Lines;
#[cfg(feature = "xml")]
pub use xml::Xml;
