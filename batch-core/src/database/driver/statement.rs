//! Rewrites a statement's placeholders for its database, and matches values to them.

use std::cell::RefCell;
use std::sync::Arc;

use super::lexer::Token;
use super::{Placeholders, SyntaxRules};
use crate::record::{Row, Value};
use crate::{Error, Result};

/// A statement in the placeholder style of its database.
#[derive(Debug, Default)]
pub(crate) struct Translation {
    pub sql: String,
    /// The `:name` that each number stands for; none if the statement was written with numbers.
    pub names: Vec<String>,
    /// Where placeholders are positional: the index that each had.
    order: Vec<usize>,
}

impl Translation {
    /// `$1` is rewritten too, since SQLite would bind `$2, $1` in order of appearance.
    pub fn of(text: &str, rules: &SyntaxRules) -> Result<Self> {
        let Self { mut sql, mut names, mut order } = Self::default();
        let mut is_numbered = false;
        for (token, text) in rules.tokens(text) {
            let number = match token {
                Token::Numbered => {
                    is_numbered = true;
                    let number =
                        text[1..].parse().ok().filter(|number| (1..1 << 20).contains(number));
                    number.ok_or_else(|| Error::new(format!("there is no parameter {text}")))?
                }
                Token::Named => match names.iter().position(|name| *name == text[1..]) {
                    Some(index) => index + 1,
                    None => {
                        names.push(text[1..].to_owned());
                        names.len()
                    }
                },
                Token::Blank | Token::Other => {
                    sql += text;
                    continue;
                }
            };
            match rules.placeholders {
                Placeholders::Numbered(sign) => sql += &format!("{sign}{number}"),
                Placeholders::Positional => {
                    sql.push('?');
                    order.push(number - 1);
                }
            }
        }
        if is_numbered && !names.is_empty() {
            return Err(Error::new(
                "the statement mixes `:name` and `$1` placeholders. Use one kind",
            ));
        }
        Ok(Self { sql, names, order })
    }

    pub fn with<'a>(&'a self, parameters: &'a Row) -> Statement<'a> {
        Statement { translation: self, parameters }
    }
}

/// One statement, with its parameters.
#[derive(Clone, Copy, Debug)]
pub struct Statement<'a> {
    translation: &'a Translation,
    parameters: &'a Row,
}

impl<'a> Statement<'a> {
    /// Its text, with the database's own placeholders.
    pub fn sql(self) -> &'a str {
        &self.translation.sql
    }

    /// The value of each placeholder, in order, given that the database has found `count`.
    pub fn values(self, count: usize) -> Result<impl Iterator<Item = Result<Value<'a>>>> {
        let (Translation { names, order, .. }, given) = (self.translation, self.parameters);
        let is_all_known = order.len() == count || order.is_empty() && names.len() >= count;
        let is_numbered = order.is_empty() && names.is_empty();
        if !is_all_known && !is_numbered {
            return Err(Error::new(
                "the statement has a placeholder that is neither `:name` nor `$1`",
            ));
        }
        let unnamed = (0..given.len()).filter(|&index| given.name(index).is_none()).count();
        let numbers = order.iter().max().map_or(count, |last| last + 1);
        let expected = if names.is_empty() { numbers } else { 0 };
        if unnamed != expected {
            return Err(Error::new(format!(
                "the statement has {expected} numbered placeholders, but was given {unnamed} unnamed values. \
                 Give a tuple for `$1, $2`, and a struct or map for `:name`"
            )));
        }
        Ok((0..count).map(move |place| {
            let index = self.index_at(place);
            let Some(name) = names.get(index) else { return Ok(given.value(index)) };
            given.position(name, index).map(|index| given.value(index)).ok_or_else(|| {
                let all = Vec::from_iter((0..given.len()).filter_map(|index| given.name(index)));
                Error::new(format!(
                    "the statement uses `:{name}`, but the values given are {all:?}"
                ))
            })
        }))
    }

    /// What to call the value at this place among [`values`](Self::values), in an error.
    pub fn placeholder(self, place: usize) -> String {
        let index = self.index_at(place);
        self.translation.names.get(index).cloned().unwrap_or_else(|| format!("${}", index + 1))
    }

    fn index_at(self, place: usize) -> usize {
        self.translation.order.get(place).copied().unwrap_or(place)
    }
}

/// Statements kept by their text. A program that builds its SQL cannot make this grow for ever, and
/// looking through so few, the latest first, costs less than hashing one.
#[derive(Debug)]
pub struct StatementCache<T>(RefCell<Vec<(String, Arc<T>)>>);

impl<T> Default for StatementCache<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> StatementCache<T> {
    /// The most that it keeps.
    pub const CAPACITY: usize = 64;

    /// What is kept for this text, or else made.
    pub fn get(&self, sql: &str, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some((_, found)) = self.0.borrow().iter().rfind(|(text, _)| text == sql) {
            return Ok(Arc::clone(found));
        }
        let made = Arc::new(make()?);
        let mut kept = self.0.borrow_mut();
        if kept.len() == Self::CAPACITY {
            kept.remove(0);
        }
        kept.push((sql.to_owned(), Arc::clone(&made)));
        Ok(made)
    }

    /// Forgets all.
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }
}
