use std::fmt::Display;

use super::{Encode, Format, LineFormat, Style, TextFormat, Written, append_display};
use crate::RecordError;
use crate::connectors::output::Output;

/// Writes each item's `Display` text as one line. A line break in it is that record's error.
///
/// See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::LinesWriter;
///
/// let writer: LinesWriter<String> = LinesWriter::to("words.txt");
/// ```
pub type LinesWriter<'a, T> = Output<'a, LinesFormat, T>;

/// The format of [`LinesWriter`].
#[derive(Clone, Debug, Default)]
pub struct LinesFormat {
    multiline: bool,
}

impl<T> LinesWriter<'_, T> {
    /// Lets an item have several lines, as a letter or a statement does.
    pub fn multiline(mut self) -> Self {
        self.format.multiline = true;
        self
    }
}

impl TextFormat for LinesFormat {}
impl LineFormat for LinesFormat {}

impl Format for LinesFormat {
    const NAME: &'static str = "LinesWriter";
}

impl<T: Display> Encode<T> for LinesFormat {
    #[inline]
    fn item(
        &mut self,
        item: &T,
        _: bool,
        _: &[String],
        style: Style,
        out: &mut Vec<u8>,
    ) -> Written {
        let start = out.len();
        append_display(item, out)?;
        if memchr::memchr2(b'\n', b'\r', &out[start..]).is_none() {
            style.end_line(out);
            return Ok(());
        }
        let text = String::from_utf8_lossy(&out.split_off(start)).into_owned();
        if self.multiline {
            return super::Margin::<Self>::write(&text, style, out);
        }
        Err(RecordError::Refused(format!(
            "{text:?} has a line break, so it would read back as several items. Remove the break, \
             or use `multiline`"
        ))
        .into())
    }
}
