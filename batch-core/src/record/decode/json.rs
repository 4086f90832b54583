//! Puts JSON in a [`Tree`]. serde_json would pass long numbers through an `f64`, but there a number
//! stays text until the field's type is known.

use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Kind, Tree};
use crate::record::Mismatch;
use crate::record::walk::Done;

impl Tree {
    /// Replaces what the tree holds.
    pub fn parse_json(&mut self, json: &str) -> Done {
        let value = serde_json::from_str(json).map_err(|error| {
            let (reason, column) = (json_reason(&error), error.column());
            Mismatch::new(format_args!("this is not valid JSON: {reason} at byte {column}"))
        })?;
        self.start_with(json);
        Builder { tree: self, json }
            .add("", value)
            .map_err(|error| Mismatch::new(json_reason(&error)))
    }
}

/// The message without its place, which counts from the record and not from the file.
pub(crate) fn json_reason(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.split(" at line ").next().unwrap_or_default().to_owned()
}

struct Builder<'a> {
    tree: &'a mut Tree,
    /// The whole text, of which each value is a part.
    json: &'a str,
}

impl Builder<'_> {
    fn add(&mut self, name: &str, value: &RawValue) -> serde_json::Result<()> {
        let json = value.get();
        let text = json.starts_with('"').then(|| serde_json::from_str::<String>(json));
        let kind = match json.as_bytes().first() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') if matches!(text, Some(Ok(_))) => Kind::String,
            Some(b'"') => Kind::BrokenString,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') => Kind::Null,
            _ => Kind::Number,
        };
        self.tree.open(kind, [name, ""]).map_err(Error::custom)?;
        let start = json.as_ptr().addr() - self.json.as_ptr().addr();
        self.tree.set_json(start..start + json.len());
        if let Some(Ok(text)) = text {
            self.tree.push_text(&text);
        }
        if matches!(kind, Kind::Object | Kind::Array) {
            value.deserialize_any(&mut *self)?;
        }
        self.tree.close();
        Ok(())
    }
}

impl<'de> Visitor<'de> for &mut Builder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some((name, value)) = entries.next_entry::<String, _>()? {
            self.add(&name, value).map_err(Error::custom)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while let Some(value) = elements.next_element()? {
            self.add("", value).map_err(Error::custom)?;
        }
        Ok(())
    }
}
