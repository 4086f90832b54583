//! The values that a caller gives with a statement.

use serde::Serialize;

use super::encode::{Encoder, Sink};
use super::sql_text::Translation;
use super::{Value, Values};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct Parameters {
    /// One for each value. Those past the last value are kept, as the next row has the same.
    names: Vec<Option<Box<str>>>,
    values: Values,
}

impl Parameters {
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

    /// The value of each of the statement's `count` placeholders, in order.
    pub(super) fn arranged<'a>(
        &'a self,
        statement: &'a Translation,
        count: usize,
    ) -> Result<impl Iterator<Item = Result<Value<'a>>>> {
        let unnamed = (0..self.len()).filter(|&index| self.name(index).is_none()).count();
        let expected = if statement.names.is_empty() { count } else { 0 };
        if unnamed != expected {
            return Err(Error::new(format!(
                "the statement has {expected} numbered placeholders, but was given {unnamed} unnamed values. \
                 Give a tuple for `$1, $2`, and a struct or map for `:name`"
            )));
        }
        Ok((0..count).map(move |index| match statement.names.get(index) {
            None if expected > 0 => Ok(self.value(index)),
            None => {
                Err(Error::new("the statement has a placeholder that is neither `:name` nor `$1`"))
            }
            Some(name) => {
                self.position(name, index).map(|index| self.value(index)).ok_or_else(|| {
                    let given: Vec<_> =
                        (0..self.len()).filter_map(|index| self.name(index)).collect();
                    Error::new(format!(
                        "the statement uses `:{name}`, but the values given are {given:?}"
                    ))
                })
            }
        }))
    }
}

impl Sink for Parameters {
    #[inline(always)]
    fn put(&mut self, name: Option<&str>, value: Value<'_>) -> Result<()> {
        self.push(name, value);
        Ok(())
    }
}
