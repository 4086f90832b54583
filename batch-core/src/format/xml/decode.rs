//! From elements to items.

use quick_xml::errors::SyntaxError;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::format::{Decoder, Extent, Next, ReadOptions, Text, Trail};
use crate::record::decode::{Kind, Locale, MAX_DEPTH, Tree};
use crate::record::{excerpt, field_names, find_name};
use crate::{Error, Frame, RecordError, Result};

#[derive(Default)]
pub struct XmlDecoder {
    pub(crate) element: Option<String>,
    /// The names of the open elements around the items.
    nesting: Vec<String>,
    has_root: bool,
    /// The item's fields that were seen outside any item, which hints at a mistaken `element`.
    stray_fields: Vec<usize>,
    tree: Tree,
    locale: Locale,
}

/// What is at the start of the window.
enum Found {
    /// An item, now in the tree, or why it could not be put there.
    Item(Extent, Result<(), String>),
    /// A start tag outside the items, with its name, and whether an end tag is to come.
    Start(Extent, String, bool),
    End(Extent),
    Other(Extent),
    /// The window ends here, or in the middle of what is here.
    Incomplete,
}

/// A fault that cannot be read past, and its offset in the window.
struct Broken(usize, String);

impl<T: DeserializeOwned> Decoder<T> for XmlDecoder {
    fn declared_encoding(&self, start: &[u8]) -> Option<String> {
        let ascii = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let Ok(Event::Decl(declaration)) = Reader::from_str(ascii).read_event() else {
            return None;
        };
        Some(declaration.encoding()?.ok()?.to_string())
    }

    fn start(&mut self, text: &mut Text, options: &ReadOptions) -> Result<Frame> {
        self.locale = options.locale.clone();
        (self.nesting, self.stray_fields, self.has_root) = Default::default();
        let (tag, name) = loop {
            match self.find(text)? {
                Some(Found::Other(extent)) => text.pass(extent),
                Some(Found::Start(tag, name, true)) => {
                    break (text.rest()[..tag.length].to_owned(), name);
                }
                Some(_) => break ("<items>".into(), "items".into()),
                None => return Err(text.error("the file is empty, or has no root element")),
            }
        };
        text.count_items_if_unbroken();
        Ok(Frame {
            opening: format!("{tag}\n"),
            separator: "\n".into(),
            closing: format!("\n</{name}>\n"),
        })
    }

    fn next(&mut self, text: &mut Text, trail: &mut Trail) -> Next<T> {
        loop {
            match self.find(text)? {
                Some(Found::Item(extent, built)) => {
                    self.has_root = true;
                    text.take(extent, trail)?;
                    built.map_err(RecordError::Malformed)?;
                    return Ok(Some(self.tree.read(&self.locale).map_err(RecordError::from)?));
                }
                Some(Found::Start(extent, name, is_open)) => {
                    self.has_root = true;
                    self.notice_field::<T>(&name, text)?;
                    self.nesting.extend(is_open.then_some(name));
                    text.pass(extent);
                }
                Some(Found::End(extent)) => {
                    self.nesting.pop();
                    text.pass(extent);
                }
                Some(Found::Other(extent)) => text.pass(extent),
                Some(Found::Incomplete) | None => {
                    return Ok(self.finish::<T>(text).map(|()| None)?);
                }
            }
        }
    }

    fn reads_lines(&self) -> bool {
        false
    }

    fn position(&self) -> Value {
        if self.nesting.is_empty() { Value::Null } else { self.nesting.clone().into() }
    }

    fn resume(&mut self, _: &mut Text, position: Value) -> Result<()> {
        let nesting: Option<_> = serde_json::from_value(position).map_err(Error::wrap)?;
        (self.nesting, self.has_root) = (nesting.unwrap_or_default(), true);
        Ok(())
    }
}

impl XmlDecoder {
    /// Extends the window until the next piece of the document is whole in it.
    fn find(&mut self, text: &mut Text) -> Result<Option<Found>> {
        while text.peek_byte()?.is_some() {
            match self.look(text.rest()) {
                Ok(Found::Incomplete) if text.ended() => {
                    return Err(cut_short(text, "what starts here"));
                }
                Ok(Found::Incomplete) => text.extend()?,
                Ok(found) => return Ok(Some(found)),
                Err(Broken(at, reason)) => {
                    let before = &text.rest()[..text.rest().floor_char_boundary(at)];
                    let line = text.line + Extent::of(before).lines;
                    return Err(
                        text.error_on(line, format_args!("this is not valid XML: {reason}"))
                    );
                }
            }
        }
        Ok(None)
    }

    fn look(&mut self, xml: &str) -> Result<Found, Broken> {
        // Text outside the items is of no interest. The parser would also drop a leading U+FEFF.
        if !xml.starts_with('<') {
            let text = xml.split('<').next().unwrap_or_default();
            if self.nesting.is_empty() {
                return Err(Broken(
                    0,
                    format!("{:?} is outside the root element", excerpt(text.trim())),
                ));
            }
            return Ok(Found::Other(Extent::of(text)));
        }
        let mut reader = Reader::from_str(xml);
        reader.config_mut().allow_unmatched_ends = true;
        reader.config_mut().allow_dangling_amp = true;
        let Some(event) = next_event(&mut reader)? else { return Ok(Found::Incomplete) };
        let so_far = |reader: &Reader<&[u8]>| Extent::of(&xml[..reader.buffer_position() as usize]);
        let (tag, is_open) = match &event {
            Event::Start(tag) => (tag, true),
            Event::Empty(tag) => (tag, false),
            Event::End(tag) if self.nesting.last().is_some_and(|open| open == tag.name().0) => {
                return Ok(Found::End(so_far(&reader)));
            }
            Event::End(tag) => {
                return Err(Broken(
                    0,
                    format!("`</{}>` does not match the open element", tag.name().0),
                ));
            }
            _ => return Ok(Found::Other(so_far(&reader))),
        };
        if self.nesting.is_empty() && self.has_root {
            return Err(Broken(0, "a second root element starts here".into()));
        }
        let is_item = match &self.element {
            Some(element) => find_name(&[element], tag.local_name().into_inner()).is_some(),
            None => self.nesting.len() == 1,
        };
        if !is_item {
            return Ok(Found::Start(so_far(&reader), tag.name().0.to_owned(), is_open));
        }
        let built = build(&mut self.tree, event, &mut reader)?;
        Ok(built.map_or(Found::Incomplete, |built| Found::Item(so_far(&reader), built)))
    }

    fn notice_field<T: DeserializeOwned>(&mut self, name: &str, text: &Text) -> Result<()> {
        if self.nesting.len() == MAX_DEPTH {
            return Err(
                text.error(format_args!("the elements are nested more than {MAX_DEPTH} deep"))
            );
        }
        if text.records == 0
            && let Some(fields) = field_names::<T>()
            && let Some(field) = find_name(fields, name.rsplit(':').next().unwrap_or(name))
            && !self.stray_fields.contains(&field)
        {
            self.stray_fields.push(field);
        }
        Ok(())
    }

    fn finish<T: DeserializeOwned>(&self, text: &Text) -> Result<()> {
        if let Some(open) = self.nesting.last() {
            return Err(cut_short(text, &format!("`<{open}>`")));
        }
        if let (Some(element), Some(fields)) = (&self.element, field_names::<T>())
            && text.records == 0
            && self.stray_fields.len() * 2 > fields.len()
        {
            return Err(Error::new(format!(
                "{}: there is no `<{element}>`, though other elements have the item's fields. \
                 Check the name given to `.element(…)`",
                text.name()
            )));
        }
        Ok(())
    }
}

fn cut_short(text: &Text, what: &str) -> Error {
    text.error(format_args!("the file ends before {what} is closed. It may be cut short"))
}

/// `None` where the window ends.
fn next_event<'a>(reader: &mut Reader<&'a [u8]>) -> Result<Option<Event<'a>>, Broken> {
    match reader.read_event() {
        Ok(Event::Eof) => Ok(None),
        Ok(event) => Ok(Some(event)),
        Err(quick_xml::Error::Syntax(error))
            if error != SyntaxError::InvalidBangMarkup || reader.get_ref().len() <= "<!".len() =>
        {
            Ok(None)
        }
        Err(error) => Err(Broken(reader.error_position() as usize, Error::wrap(error).to_string())),
    }
}

/// Reads an element into the tree, and to its end even after a fault, so that it can be skipped.
fn build<'a>(
    tree: &mut Tree,
    mut event: Event<'a>,
    reader: &mut Reader<&'a [u8]>,
) -> Result<Option<Result<(), String>>, Broken> {
    tree.start_with("");
    let (mut depth, mut built) = (0, Ok(()));
    loop {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            let at = reader.buffer_position() as usize;
            return Err(Broken(at, format!("the elements are nested more than {MAX_DEPTH} deep")));
        }
        built = built.and_then(|()| add(tree, &event));
        if depth == 0 {
            return Ok(Some(built));
        }
        let Some(next) = next_event(reader)? else { return Ok(None) };
        event = next;
    }
}

fn add(tree: &mut Tree, event: &Event<'_>) -> Result<(), String> {
    match event {
        Event::Start(tag) => open_element(tree, tag)?,
        Event::Empty(tag) => open_element(tree, tag).map(|()| tree.close())?,
        Event::End(_) => tree.close(),
        Event::Text(text) => tree.push_text(&text.xml10_content()),
        Event::CData(text) => tree.push_text(&text.xml10_content()),
        Event::GeneralRef(reference) => push_reference(tree, reference)?,
        _ => {}
    }
    Ok(())
}

fn open_element(tree: &mut Tree, tag: &BytesStart<'_>) -> Result<(), String> {
    tree.set_kind(Kind::Branch);
    tree.open(Kind::Leaf, ["", tag.local_name().into_inner()])?;
    if tag.attributes_raw().is_empty() {
        return Ok(());
    }
    let fault =
        |error: Error| format!("an attribute of `<{}>` is not valid: {error}", tag.name().0);
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(|error| fault(Error::wrap(error)))?;
        let value = attribute
            .normalized_value(XmlVersion::Implicit1_0)
            .map_err(|error| fault(Error::wrap(error)))?;
        let (name, prefix) = attribute.key.decompose();
        if name.into_inner() == "nil" && prefix.is_some() && matches!(&*value, "true" | "1") {
            tree.set_kind(Kind::Null);
        } else if attribute.key.as_namespace_binding().is_none() {
            tree.open(Kind::Leaf, ["@", name.into_inner()])?;
            tree.push_text(&value);
            tree.close();
        }
    }
    Ok(())
}

fn push_reference(tree: &mut Tree, reference: &BytesRef<'_>) -> Result<(), String> {
    match (reference.resolve_char_ref(), resolve_xml_entity(reference)) {
        (Ok(Some(character)), _) => tree.push_text(character.encode_utf8(&mut [0; 4])),
        (_, Some(text)) => tree.push_text(text),
        _ => {
            let name = excerpt(reference);
            return Err(format!(
                "`&{name};` is not an entity of XML. Write the character itself, or `&amp;` for `&`"
            ));
        }
    }
    Ok(())
}
