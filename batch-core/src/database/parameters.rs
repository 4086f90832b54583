//! Matches the values that a caller gives to the placeholders of a statement.

use super::sql_text::Translation;
use crate::record::{Row, Value};
use crate::{Error, Result};

impl Row {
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
