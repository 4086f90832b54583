//! From the text of one JSON value to an item.
//!
//! serde_json reads nearly every record. The others are read again as a [`Tree`], which knows
//! more spellings and can name the value at fault.

use std::cell::OnceCell;
use std::marker::PhantomData;

use serde::de::{DeserializeOwned, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::RecordError;
use crate::connectors::input::values::{Kind, Shape, Style, Tree};

pub(super) struct Items<T> {
    has_decimals: OnceCell<bool>,
    tree: Tree,
    item: PhantomData<fn() -> T>,
}

impl<T> Default for Items<T> {
    fn default() -> Self {
        Self { has_decimals: OnceCell::new(), tree: Tree::default(), item: PhantomData }
    }
}

impl<T: DeserializeOwned> Items<T> {
    /// Whether what serde_json makes of this record can be trusted. It knows nothing of the
    /// reader's options, and passes a number through `f64` on its way to a `Decimal`.
    #[inline]
    pub fn is_plain(&self, json: &str, style: &Style) -> bool {
        style.date_format.is_none()
            && style.decimal_mark != Some(',')
            && !(*self.has_decimals.get_or_init(Shape::may_hold_decimal::<T>)
                && has_long_number(json.as_bytes()))
    }

    #[cold]
    pub fn read_with_care(&mut self, json: &str, style: &Style) -> Result<T, RecordError> {
        self.tree.clear();
        let value = serde_json::from_str(json).map_err(|error| {
            let (reason, column) = (reason(&error), error.column());
            RecordError::Malformed(format!("this is not valid JSON: {reason} at byte {column}"))
        })?;
        add(&mut self.tree, "", value).map_err(|error| RecordError::Malformed(reason(&error)))?;
        Ok(self.tree.read(style)?)
    }
}

/// The message without its place, which counts from the record and not from the file.
pub(super) fn reason(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.split(" at line ").next().unwrap_or_default().to_owned()
}

/// Whether some number has more digits than the 15 that an `f64` keeps.
fn has_long_number(json: &[u8]) -> bool {
    const LONG: usize = 16;
    let is_digit = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.');
    // Any run that long covers one of these places.
    (0..json.len()).step_by(LONG).any(|at| {
        let (before, after) = json.split_at(at);
        let ahead = after.iter().take(LONG).take_while(is_digit).count();
        ahead > 0 && ahead + before.iter().rev().take(LONG).take_while(is_digit).count() >= LONG
    })
}

fn add(tree: &mut Tree, name: &str, value: &RawValue) -> serde_json::Result<()> {
    let json = value.get();
    let kind = match json.as_bytes().first() {
        Some(b'{') => Kind::Object,
        Some(b'[') => Kind::Array,
        Some(b'"') => Kind::String,
        Some(b't' | b'f') => Kind::Bool,
        Some(b'n') => Kind::Null,
        _ => Kind::Number,
    };
    tree.open(kind, [name, ""]).map_err(Error::custom)?;
    match kind {
        Kind::Object | Kind::Array => value.deserialize_any(Children(tree))?,
        Kind::String => tree.push_text(&serde_json::from_str::<String>(json)?),
        _ => tree.push_text(json),
    }
    tree.close();
    Ok(())
}

struct Children<'a>(&'a mut Tree);

impl<'de> Visitor<'de> for Children<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some((name, value)) = entries.next_entry::<String, _>()? {
            add(self.0, &name, value).map_err(Error::custom)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while let Some(value) = elements.next_element()? {
            add(self.0, "", value).map_err(Error::custom)?;
        }
        Ok(())
    }
}
