//! The values of one item, with their names.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::decode::decode;
use super::walk::Done;
use super::{FieldVisitor, Flattener, Value, Values};
use crate::Result;

/// The values of one item, with their names. Those of a tuple, and a lone value, have no name.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// One for each value. Those past the last value are kept, as the next row has the same.
    names: Vec<String>,
    /// One for each name, since a map's key may be empty.
    is_named: Vec<bool>,
    values: Values,
}

impl Row {
    /// The values of an item. To fill one row again and again, give it to a [`Flattener`].
    pub fn of(source: &impl Serialize) -> Result<Self> {
        let mut parameters = Self::default();
        Flattener::default().flatten(source, &mut parameters)?;
        Ok(parameters)
    }

    /// Makes an item. A struct takes the values by their exact names, and a tuple in their order.
    ///
    /// A value that its field would change is [the record's fault](crate::Error::record), and so is
    /// a missing one.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(self.decode_or_mismatch()?)
    }

    pub(crate) fn decode_or_mismatch<T: DeserializeOwned>(&self) -> Done<T> {
        decode(&self.names[..self.len()], &self.values, 0)
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// The bytes of memory that its values take.
    pub(crate) fn size(&self) -> usize {
        self.values.size()
    }

    /// The name of a value. Panics if there is no such value.
    #[inline]
    pub fn name(&self, index: usize) -> Option<&str> {
        self.is_named[index].then(|| self.names[index].as_str())
    }

    /// A value. Panics if there is no such value.
    #[inline(always)]
    pub fn value(&self, index: usize) -> Value<'_> {
        self.values.get(index)
    }

    /// The index of the value with this name. Looks first at the index `likely`.
    #[inline]
    pub fn position(&self, name: &str, likely: usize) -> Option<usize> {
        let is_named = |index: &usize| self.name(*index) == Some(name);
        Some(likely)
            .filter(|likely| *likely < self.len() && is_named(likely))
            .or_else(|| (0..self.len()).find(is_named))
    }

    /// Adds a value.
    #[inline(always)]
    pub fn push(&mut self, name: Option<&str>, value: Value<'_>) {
        let index = self.len();
        if index >= self.names.len() || self.name(index) != name {
            self.names.truncate(index);
            self.is_named.truncate(index);
            self.names.push(name.unwrap_or_default().to_owned());
            self.is_named.push(name.is_some());
        }
        self.values.push(value);
    }

    /// Drops the values, and keeps their memory for the next row.
    pub fn clear(&mut self) {
        self.values.clear();
    }
}

impl FieldVisitor for Row {
    #[inline(always)]
    fn put(&mut self, name: Option<&str>, value: Value<'_>) -> Result<()> {
        self.push(name, value);
        Ok(())
    }
}
