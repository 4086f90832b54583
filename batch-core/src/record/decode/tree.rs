//! A nested record, from XML or JSON, read as an item.

use std::ops::Range;

use serde::de::value::StrDeserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};
use serde_json::value::RawValue;

use super::cell::Cell;
use super::number::is_own_spelling;
use super::{Locale, PLAIN};
use crate::record::names::variant_named;
use crate::record::type_names::{is_decimal, is_type};
use crate::record::walk::Done;
use crate::record::{Mismatch, Names, Value, find_name};

pub(crate) const MAX_DEPTH: usize = 128;
const MAX_NODES: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Number,
    String,
    /// A JSON string that is no Unicode. It is a fault only if it is read as text.
    BrokenString,
    Array,
    Object,
    /// An XML attribute, or an element with no element in it.
    #[cfg_attr(not(feature = "xml"), allow(dead_code))]
    Leaf,
    /// An XML element with elements in it.
    #[cfg_attr(not(feature = "xml"), allow(dead_code))]
    Branch,
}

/// The values of one record in document order. Kept from record to record, to reuse its memory.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    nodes: Vec<Node>,
    /// The nodes that have been opened and not closed.
    open: Vec<usize>,
    strings: String,
    is_unlimited: bool,
}

#[derive(Debug)]
struct Node {
    kind: Kind,
    name: Range<usize>,
    text: Range<usize>,
    /// Its JSON, as it was written.
    json: Range<usize>,
    /// The index after its last descendant.
    end: usize,
}

impl Tree {
    /// One that takes any number of values.
    pub(super) fn unlimited() -> Self {
        Self { is_unlimited: true, ..Self::default() }
    }

    /// Empties the tree, and keeps a text whose parts [`set_json`](Self::set_json) can name.
    pub fn start_with(&mut self, source: &str) {
        self.nodes.clear();
        self.open.clear();
        source.clone_into(&mut self.strings);
    }

    /// Starts a value inside the one that is open. Its name is the two parts joined.
    pub fn open(&mut self, kind: Kind, name: [&str; 2]) -> Result<(), String> {
        if self.open.len() == MAX_DEPTH {
            return Err(format!("the record is nested too deeply. It may be {MAX_DEPTH} deep"));
        }
        if self.nodes.len() == MAX_NODES && !self.is_unlimited {
            return Err(format!("the record has more than {MAX_NODES} values"));
        }
        let start = self.strings.len();
        self.strings.push_str(name[0]);
        self.strings.push_str(name[1]);
        self.open.push(self.nodes.len());
        let name = start..self.strings.len();
        self.nodes.push(Node { kind, name, text: 0..0, json: 0..0, end: 0 });
        Ok(())
    }

    /// Changes the kind of the open value.
    #[cfg(feature = "xml")]
    pub fn set_kind(&mut self, kind: Kind) {
        if let Some(&index) = self.open.last() {
            self.nodes[index].kind = kind;
        }
    }

    /// Adds to the text of the open value. Text between elements is not kept.
    pub fn push_text(&mut self, text: &str) {
        let Some(node) = self.open.last().map(|&index| &mut self.nodes[index]) else { return };
        if node.kind != Kind::Branch {
            let start = if node.text.is_empty() { self.strings.len() } else { node.text.start };
            self.strings.push_str(text);
            node.text = start..self.strings.len();
        }
    }

    /// Says where in the source the open value is. That is its text too, unless it is a string.
    pub(super) fn set_json(&mut self, part_of_source: Range<usize>) {
        let Some(node) = self.open.last().map(|&index| &mut self.nodes[index]) else { return };
        if node.kind != Kind::String {
            node.text = part_of_source.clone();
        }
        node.json = part_of_source;
    }

    pub fn close(&mut self) {
        if let Some(index) = self.open.pop() {
            self.nodes[index].end = self.nodes.len();
        }
    }

    /// Makes an item of the first value, which must have been closed.
    pub fn read<T: DeserializeOwned>(&self, locale: &Locale) -> Done<T> {
        T::deserialize(self.root(Some(locale)))
    }

    pub(super) fn root<'a>(&'a self, locale: Option<&'a Locale>) -> Nested<'a> {
        Nested { tree: self, locale, index: 0, repeats: None }
    }

    fn name(&self, index: usize) -> &str {
        &self.strings[self.nodes[index].name.clone()]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Nested<'a> {
    tree: &'a Tree,
    /// `None` for JSON in a typed value, where each value must be of its field's kind, and exact.
    locale: Option<&'a Locale>,
    index: usize,
    /// For a field in XML, where a list is an element that repeats.
    repeats: Option<Repeats<'a>>,
}

#[derive(Clone, Copy)]
struct Repeats<'a> {
    /// Where its siblings end.
    end: usize,
    /// Tells the parent that the siblings of this name have been read.
    taken: &'a std::cell::Cell<bool>,
}

impl<'a> Nested<'a> {
    fn node(self) -> &'a Node {
        &self.tree.nodes[self.index]
    }

    fn text(self) -> &'a str {
        &self.tree.strings[self.node().text.clone()]
    }

    fn is_xml(self) -> bool {
        matches!(self.node().kind, Kind::Leaf | Kind::Branch)
    }

    fn at(self, index: usize) -> Self {
        Self { index, repeats: None, ..self }
    }

    fn children(self) -> Siblings<'a> {
        Siblings { tree: self.tree, left: self.index + 1..self.node().end }
    }

    fn cell(self) -> Done<Cell<'a, &'a str>> {
        match self.node().kind {
            Kind::Null => Err(Mismatch::new("it is null. Make the field an `Option` if it may be")),
            Kind::Array | Kind::Object | Kind::Branch => {
                Err(Mismatch::new("expected one value, and this holds others"))
            }
            Kind::BrokenString => Err(Mismatch::new("it has half of a surrogate pair")),
            Kind::Number => Ok(Cell::new(self.text(), &PLAIN)),
            _ => Ok(Cell::new(self.text(), self.locale.unwrap_or(&PLAIN))),
        }
    }

    /// A number in a typed value, for a type that takes whatever comes, such as `serde_json::Value`.
    fn exact_number<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let text = self.text();
        match (text.parse(), text.parse(), text.parse::<f64>()) {
            (Ok(number), ..) => visitor.visit_u64(number),
            (_, Ok(number), _) => visitor.visit_i64(number),
            _ if is_decimal::<V::Value>() => {
                Cell::typed(Value::Number(text)).deserialize_str(visitor)
            }
            (.., Ok(near)) if is_own_spelling(text, |near| near.to_string()) => {
                visitor.visit_f64(near)
            }
            _ => Err(Mismatch::new(format_args!(
                "the number {text} would be rounded. Read it into a `Decimal`, an `i128` or an \
                 `f64`, or the JSON into a `Box<RawValue>`"
            ))),
        }
    }

    /// Reads this value, and blames it for a failure.
    fn read<'de, S: DeserializeSeed<'de>>(self, name: &str, seed: S) -> Done<S::Value> {
        seed.deserialize(self).map_err(|mismatch| mismatch.in_column(name, self.text()))
    }
}

#[derive(Clone)]
struct Siblings<'a> {
    tree: &'a Tree,
    left: Range<usize>,
}

impl Iterator for Siblings<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let index = self.left.next()?;
        self.left.start = self.tree.nodes[index].end;
        Some(index)
    }
}

macro_rules! scalars {
    (numbers = $are_numbers:literal: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
            match (self.locale, self.node().kind) {
                (Some(_), _) => self.cell()?.$method(visitor),
                (None, Kind::Number) if $are_numbers => {
                    Cell::typed(Value::Number(self.text())).$method(visitor)
                }
                (None, _) => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Nested<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.node().kind {
            Kind::Number if self.locale.is_none() => self.exact_number(visitor),
            Kind::String if self.locale.is_none() => {
                Cell::typed(Value::Text(self.text())).deserialize_str(visitor)
            }
            _ if is_decimal::<V::Value>() => self.cell()?.deserialize_any(visitor),
            Kind::Null => visitor.visit_unit(),
            Kind::Bool => visitor.visit_bool(self.text() == "true"),
            Kind::Number => {
                let number = self.text().parse::<serde_json::Number>();
                number.and_then(|number| number.deserialize_any(visitor)).map_err(Mismatch::new)
            }
            Kind::Array => self.deserialize_seq(visitor),
            Kind::Object | Kind::Branch => self.deserialize_map(visitor),
            Kind::Leaf if self.text().is_empty() && self.children().next().is_some() => {
                self.deserialize_map(visitor)
            }
            Kind::String | Kind::BrokenString | Kind::Leaf => self.cell()?.deserialize_any(visitor),
        }
    }

    scalars! { numbers = true:
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64
    }
    scalars! { numbers = false:
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_bytes
        deserialize_byte_buf deserialize_identifier
    }
    forward! { deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&str, usize) }
    forward! { deserialize_unit: deserialize_unit_struct(&str) }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let is_none = match self.node().kind {
            Kind::Leaf => self.children().next().is_none() && self.cell()?.is_none::<V::Value>(),
            kind => kind == Kind::Null,
        };
        if is_none { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Done<V::Value> {
        if self.is_xml() || !is_type::<V::Value, Box<RawValue>>() {
            return visitor.visit_newtype_struct(self);
        }
        let json = &self.tree.strings[self.node().json.clone()];
        Cell::typed(Value::Json(json)).deserialize_newtype_struct(name, visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let (left, named) = match self.repeats {
            Some(Repeats { end, taken }) => {
                taken.set(true);
                (
                    Siblings { tree: self.tree, left: self.index..end },
                    Some(self.tree.name(self.index)),
                )
            }
            None if self.node().kind == Kind::Array || self.is_xml() => (self.children(), None),
            None if self.locale.is_none() => return self.deserialize_any(visitor),
            None => return Err(Mismatch::new("expected a list")),
        };
        let mut elements = Elements { list: self, left, named, count: 0 };
        let value = visitor.visit_seq(&mut elements)?;
        match elements.advance() {
            Some(_) => Err(Mismatch::new(format!("expected only {} values", elements.count))),
            None => Ok(value),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        self.deserialize_struct("", &[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: Names,
        visitor: V,
    ) -> Done<V::Value> {
        if self.node().kind != Kind::Object && !self.is_xml() {
            return match self.locale {
                Some(_) => Err(Mismatch::new("expected an object")),
                None => self.deserialize_any(visitor),
            };
        }
        let own_text = fields.iter().copied().find(|field| *field == "$text");
        let own_text = own_text.filter(|_| {
            self.is_xml() && (self.node().kind == Kind::Branch || !self.text().is_empty())
        });
        let (left, current, lists) = (self.children(), self.index, Vec::new());
        visitor.visit_map(Entries { parent: self, fields, own_text, left, current, lists })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: Names,
        visitor: V,
    ) -> Done<V::Value> {
        let variants = if self.locale.is_some() { variants } else { &[] };
        let mut named = self
            .children()
            .filter(|&child| !self.is_xml() || !self.tree.name(child).starts_with('@'));
        match (self.node().kind, named.next(), named.next()) {
            // In a document with several record types, the item's own element names the variant.
            _ if self.index == 0 && self.is_xml() => visitor.visit_enum(Variant(self, variants)),
            (Kind::Object | Kind::Branch, Some(only), None) => {
                visitor.visit_enum(Variant(self.at(only), variants))
            }
            (kind, ..) if kind != Kind::String && self.locale.is_none() => {
                self.deserialize_any(visitor)
            }
            _ => self.cell()?.deserialize_enum("", variants, visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if self.is_xml() { visitor.visit_unit() } else { self.deserialize_any(visitor) }
    }
}

struct Elements<'a> {
    list: Nested<'a>,
    left: Siblings<'a>,
    named: Option<&'a str>,
    count: usize,
}

impl Elements<'_> {
    fn advance(&mut self) -> Option<usize> {
        self.left.find(|&index| self.named.is_none_or(|name| name == self.list.tree.name(index)))
    }
}

impl<'de> SeqAccess<'de> for Elements<'_> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        let Some(index) = self.advance() else { return Ok(None) };
        self.count += 1;
        self.list.at(index).read(itoa::Buffer::new().format(self.count), seed).map(Some)
    }
}

struct Entries<'a> {
    parent: Nested<'a>,
    fields: Names,
    /// The field that takes the element's own text, until it has had it.
    own_text: Option<&'static str>,
    left: Siblings<'a>,
    current: usize,
    /// The names of the elements that have been read as lists.
    lists: Vec<&'a str>,
}

impl<'a> Entries<'a> {
    /// In XML, `<UnitCents>` and the attribute `unit-cents` are `unit_cents`, unless another is.
    fn key(&self, name: &'a str) -> &'a str {
        let (parent, fields) = (self.parent, self.fields);
        let found =
            parent.is_xml().then(|| find_name(fields, name)).flatten().map(|field| fields[field]);
        let is_free = |field: &&str| {
            *field == name
                || *field != "$text"
                    && parent.children().all(|child| parent.tree.name(child) != *field)
        };
        found.filter(is_free).unwrap_or(name)
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        let tree = self.parent.tree;
        let key = if let Some(field) = self.own_text.take() {
            field
        } else if let Some(index) = self.left.find(|&index| !self.lists.contains(&tree.name(index)))
        {
            self.current = index;
            self.key(tree.name(index))
        } else {
            return Ok(None);
        };
        // A map's keys may be numbers or dates.
        match self.parent.locale {
            Some(locale) => seed.deserialize(Cell::new(key, locale)).map(Some),
            None => seed.deserialize(Cell::typed(Value::Text(key))).map(Some),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<S::Value> {
        let (name, taken) = (self.parent.tree.name(self.current), std::cell::Cell::new(false));
        if self.current == self.parent.index {
            return seed.deserialize(self.parent.cell()?);
        }
        let repeats =
            self.parent.is_xml().then_some(Repeats { end: self.left.left.end, taken: &taken });
        let value = Nested { repeats, ..self.parent.at(self.current) }.read(name, seed);
        if taken.get() {
            self.lists.push(name);
        }
        value
    }
}

struct Variant<'a>(Nested<'a>, Names);

impl<'de, 'a> EnumAccess<'de> for Variant<'a> {
    type Error = Mismatch;
    type Variant = Nested<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Done<(S::Value, Nested<'a>)> {
        let Self(value, variants) = self;
        let name = variant_named(variants, value.tree.name(value.index));
        Ok((seed.deserialize(StrDeserializer::<Mismatch>::new(name))?, value))
    }
}

impl<'de> VariantAccess<'de> for Nested<'_> {
    type Error = Mismatch;

    fn unit_variant(self) -> Done {
        serde::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Done<S::Value> {
        self.read(self.tree.name(self.index), seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Done<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Done<V::Value> {
        self.deserialize_struct("", fields, visitor)
    }
}
