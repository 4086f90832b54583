//! The formats that an [`Output`](super::Output) can have. They turn items into text, and know
//! nothing of files, checkpoints or compression.

pub(super) mod by_extension;
pub(super) mod csv;
pub(super) mod fixed_width;
pub(super) mod json;
mod json_serializer;
pub(super) mod lines;
pub(super) mod rejects;
#[cfg(feature = "xml")]
pub(super) mod xml;

pub use self::by_extension::ByExtension;
pub use self::csv::CsvFormat;
pub use self::fixed_width::FixedWidthFormat;
pub use self::json::{JsonArrayFormat, JsonLinesFormat};
pub use self::lines::LinesFormat;
pub use self::rejects::RejectsFormat;
pub(super) use self::sealed::{Encode, Format, Margin, Memory, Style, Written};
#[cfg(feature = "xml")]
pub use self::xml::XmlFormat;
use crate::record::walk::Done;

/// A format whose encoding and line ends can be chosen.
pub trait TextFormat: Format {}

/// A format with one record a line, which can have a header and a footer, and be appended to.
pub trait LineFormat: Format {}

mod sealed {
    use std::path::Path;
    use std::sync::Arc;

    use super::super::charset::Charset;
    use crate::item::Fault;
    use crate::{RecordError, Result};

    pub type Written<T = ()> = Result<T, Fault<RecordError>>;

    /// What a format learned from a file's first item, such as its columns. It is checkpointed.
    pub type Memory = Arc<[String]>;

    #[derive(Clone, Copy, Debug, Default)]
    pub struct Style {
        pub charset: Charset,
        pub crlf: bool,
    }

    impl Style {
        pub fn line_end(self) -> &'static str {
            if self.crlf { "\r\n" } else { "\n" }
        }

        #[inline]
        pub fn end_line(self, out: &mut Vec<u8>) {
            if self.crlf {
                out.push(b'\r');
            }
            out.push(b'\n');
        }
    }

    pub trait Format: Clone + Default + Send + 'static {
        /// The writer's public name.
        const NAME: &'static str;

        /// Checks the options, and gets ready for files with this name.
        fn prepare(&mut self, _path: &Path) -> Result<()> {
            Ok(())
        }

        fn is_lines(&self) -> bool {
            true
        }

        fn wants_byte_order_mark(&self) -> bool {
            false
        }

        /// Appends what follows the last of a file's `items`.
        fn closing(&self, _items: u64, _memory: &[String], _style: Style, _out: &mut Vec<u8>) {}
    }

    /// Formats append UTF-8 to `out`. What they leave there after a fault is dropped.
    #[diagnostic::on_unimplemented(
        message = "this file writer cannot write `{T}`",
        note = "its items need `#[derive(Serialize)]`; for `FixedWidthWriter` also `#[derive(FixedLayout)]`",
        note = "`LinesWriter` takes items that implement `Display`, and `RejectsWriter` takes `SkippedRecord`"
    )]
    pub trait Encode<T>: Format {
        /// Appends what comes before the first item, if there is one.
        fn opening(
            &mut self,
            _first: Option<&T>,
            _style: Style,
            _out: &mut Vec<u8>,
        ) -> Written<Memory> {
            Ok(Memory::default())
        }

        fn item(
            &mut self,
            item: &T,
            is_first: bool,
            memory: &[String],
            style: Style,
            out: &mut Vec<u8>,
        ) -> Written;
    }

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a header or a footer of this writer",
        note = "give a `String` or a `&str`; `FixedWidthWriter` also takes a record that derives `FixedLayout` and `Serialize`"
    )]
    pub trait Margin<F> {
        fn write(&self, style: Style, out: &mut Vec<u8>) -> Written;
    }

    impl<F> Margin<F> for &str {
        fn write(&self, style: Style, out: &mut Vec<u8>) -> Written {
            for line in self.lines() {
                out.extend_from_slice(line.as_bytes());
                style.end_line(out);
            }
            Ok(())
        }
    }

    impl<F> Margin<F> for String {
        fn write(&self, style: Style, out: &mut Vec<u8>) -> Written {
            Margin::<F>::write(&self.as_str(), style, out)
        }
    }
}

/// Appends a value's `Display` text.
#[inline]
fn append_display(value: &(impl std::fmt::Display + ?Sized), out: &mut Vec<u8>) -> Done {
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
