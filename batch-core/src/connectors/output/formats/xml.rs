use std::path::Path;

use serde::Serialize;

use super::{Encode, Format, Memory, Style, TextFormat, Written};
use crate::connectors::output::Output;
use crate::{Error, RecordError, Result};

/// Writes an XML document with one element for each item, on a line of its own.
///
/// A field is a child element; `#[serde(rename = "@id")]` makes it an attribute, and
/// `#[serde(rename = "$text")]` the element's text. A control character, which XML cannot hold, is
/// that record's error. With no items the root is empty. See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::XmlWriter;
///
/// #[derive(serde::Serialize)]
/// struct Customer { name: String }
///
/// let writer: XmlWriter<Customer> =
///     XmlWriter::to("customers.xml").root("customers").element("customer");
/// ```
pub type XmlWriter<'a, T> = Output<'a, XmlFormat, T>;

/// The format of [`XmlWriter`].
#[derive(Clone, Debug)]
pub struct XmlFormat {
    pub(super) root: String,
    pub(super) element: String,
}

impl Default for XmlFormat {
    fn default() -> Self {
        Self { root: "items".into(), element: "item".into() }
    }
}

impl<T> XmlWriter<'_, T> {
    /// Names the root element. The default is `items`.
    pub fn root(mut self, name: impl Into<String>) -> Self {
        self.format.root = name.into();
        self
    }

    /// Names the element of each item. The default is `item`.
    pub fn element(mut self, name: impl Into<String>) -> Self {
        self.format.element = name.into();
        self
    }
}

impl TextFormat for XmlFormat {}

impl Format for XmlFormat {
    const NAME: &'static str = "XmlWriter";

    fn prepare(&mut self, path: &Path) -> Result<()> {
        for name in [&self.root, &self.element] {
            quick_xml::se::to_string_with_root(name, &()).map_err(|error| {
                Error::new(format!("{}: {name:?} cannot name an element: {error}", path.display()))
            })?;
        }
        Ok(())
    }

    /// The memory is the root's name, so that a restart closes the root that was opened.
    fn closing(&self, _: u64, memory: &[String], style: Style, out: &mut Vec<u8>) {
        out.extend(format!("</{}>{}", memory.concat(), style.line_end()).bytes());
    }
}

impl<T: Serialize> Encode<T> for XmlFormat {
    fn opening(&mut self, _: Option<&T>, style: Style, out: &mut Vec<u8>) -> Written<Memory> {
        let (encoding, end, root) = (style.charset.name(), style.line_end(), &self.root);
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
        style: Style,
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
