//! Plain lines.

use std::path::Path;

use super::files::Files;
use super::parser::{Next, Options, Parser};
use super::text::Text;
use crate::item::Trail;
use crate::{Frame, Result};

/// Reads each line as a `String`, without its line end. Empty lines are items too.
///
/// ```
/// use batch_core::connectors::Lines;
///
/// let reader = Lines::matching("logs/*.log.gz").encoding("windows-1252");
/// ```
///
/// A restart goes on after the last committed line, and refuses if the text before it has changed.
pub struct Lines {
    files: Files<LineParser>,
}

file_reader!(Lines, item = String);

#[derive(Default)]
struct LineParser;

impl Parser for LineParser {
    type Item = String;

    fn start(&mut self, _: &Path, _: &mut Text, _: &Options) -> Result<Frame> {
        Ok(Frame::lines())
    }

    #[inline]
    fn next(&mut self, text: &mut Text, _: &Options, trail: &mut Trail) -> Next<String> {
        let Some(line) = text.peek_line()? else { return Ok(None) };
        Ok(Some(text.take(line, trail)?.to_owned()))
    }
}
