//! The values of one item, with their names.

use serde::Serialize;

use super::encode::{Encoder, Sink};
use super::{Value, Values};
use crate::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// One for each value. Those past the last value are kept, as the next row has the same.
    names: Vec<Option<Box<str>>>,
    values: Values,
}

impl Row {
    pub fn of(source: &impl Serialize) -> Result<Self> {
        let mut parameters = Self::default();
        Encoder::default().encode(source, &mut parameters)?;
        Ok(parameters)
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn name(&self, index: usize) -> Option<&str> {
        self.names[index].as_deref()
    }

    #[inline(always)]
    pub fn value(&self, index: usize) -> Value<'_> {
        self.values.get(index)
    }

    /// Looks first at `likely`, since names mostly come in the order of their fields.
    #[inline]
    pub fn position(&self, name: &str, likely: usize) -> Option<usize> {
        let is_named = |index: &usize| self.name(*index) == Some(name);
        Some(likely)
            .filter(|likely| *likely < self.len() && is_named(likely))
            .or_else(|| (0..self.len()).find(is_named))
    }

    #[inline(always)]
    pub fn push(&mut self, name: Option<&str>, value: Value<'_>) {
        if self.names.get(self.len()).is_none_or(|kept| kept.as_deref() != name) {
            self.names.truncate(self.len());
            self.names.push(name.map(Box::from));
        }
        self.values.push(value);
    }

    pub fn clear(&mut self) {
        self.values.clear();
    }
}

impl Sink for Row {
    #[inline(always)]
    fn put(&mut self, name: Option<&str>, value: Value<'_>) -> Result<()> {
        self.push(name, value);
        Ok(())
    }
}
