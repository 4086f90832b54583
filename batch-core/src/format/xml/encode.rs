use std::path::Path;

use serde::Serialize;

use crate::format::{Encoder, TextStyle, Written};
use crate::{Error, RecordError, Result};

/// The format of [`XmlWriter`](crate::connectors::XmlWriter).
#[derive(Clone, Debug)]
pub struct XmlFormat {
    pub(crate) root: String,
    pub(crate) element: String,
}

impl Default for XmlFormat {
    fn default() -> Self {
        Self { root: "items".into(), element: "item".into() }
    }
}

impl<T: Serialize> Encoder<T> for XmlFormat {
    fn prepare(&mut self, path: &Path) -> Result<()> {
        for name in [&self.root, &self.element] {
            quick_xml::se::to_string_with_root(name, &()).map_err(|error| {
                Error::new(format!("{}: {name:?} cannot name an element: {error}", path.display()))
            })?;
        }
        Ok(())
    }

    /// The state is the root's name, so that a restart closes the root that was opened.
    fn closing(&self, _: u64, state: &[String], style: TextStyle, out: &mut Vec<u8>) {
        out.extend(format!("</{}>{}", state.concat(), style.line_end()).bytes());
    }

    fn opening(
        &mut self,
        _: Option<&T>,
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written<Vec<String>> {
        let (encoding, end, root) = (style.encoding_name(), style.line_end(), &self.root);
        out.extend(
            format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>{end}<{root}>{end}").bytes(),
        );
        Ok([root.clone()].into())
    }

    fn item(
        &mut self,
        item: &T,
        _: bool,
        _: &[String],
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written {
        let start = out.len();
        quick_xml::se::to_writer_with_root(
            quick_xml::se::Utf8Writer(&mut *out),
            &self.element,
            item,
        )
        .map_err(|error| RecordError::Refused(format!("XML cannot hold this item: {error}")))?;
        if !is_one_element(&out[start..], &self.element) {
            let problem =
                "an item must be one element, not a tuple, a list or `None`. Put it in a struct";
            return Err(RecordError::Refused(problem.into()).into());
        }
        if let Some(forbidden) = forbidden_character(&out[start..]) {
            return Err(RecordError::Refused(format!(
                "XML cannot hold the character U+{:04X}. Remove it from the item's text",
                forbidden as u32
            ))
            .into());
        }
        style.end_line(out);
        Ok(())
    }
}

/// The library writes a list as one element for each member, which would read back as many items.
fn is_one_element(xml: &[u8], name: &str) -> bool {
    let starts_again = |at: usize| xml[at..].get(1..=name.len()) == Some(name.as_bytes());
    if !memchr::memchr_iter(b'<', xml).skip(1).any(starts_again) {
        return !xml.is_empty();
    }
    let mut reader = quick_xml::Reader::from_reader(xml);
    if let Ok(quick_xml::events::Event::Start(start)) = reader.read_event() {
        let _ = reader.read_to_end(start.name());
    }
    reader.buffer_position() == xml.len() as u64
}

/// Finds what XML 1.0 allows neither as it is nor escaped.
fn forbidden_character(text: &[u8]) -> Option<char> {
    // U+FFFE and U+FFFF start with 0xEF. With no early exit, this loop is vectorized.
    if !text.iter().fold(false, |found, &byte| found | (byte < b' ') | (byte == 0xEF)) {
        return None;
    }
    String::from_utf8_lossy(text)
        .chars()
        .find(|c| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}'))
}
