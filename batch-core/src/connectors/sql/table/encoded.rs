//! Items taken apart into their values ahead of the write, on the reader's thread.

use serde::Serialize;

use super::shape::{Fields, Row, Shape};
use crate::Result;
use crate::database::{Value, Values};
use crate::item::{Prepared, Preparer};

/// The values of items that all have one shape.
pub(super) struct Encoded {
    shape: Shape,
    values: Values,
}

/// Gives up on a batch with anything unusual in it, which the write itself then deals with.
pub(super) fn preparer<T: Serialize + 'static>() -> Preparer<T> {
    Box::new(|items, spent: Option<Prepared>| {
        let spent = spent.and_then(|spent| spent.downcast::<Encoded>().ok());
        let mut values = spent.map(|spent| spent.values).unwrap_or_default();
        values.clear();
        let mut shape = items.first()?.shape().ok()?;
        for item in items {
            let start = values.len();
            item.fill(&mut shape, &mut Appender { values: &mut values, start })
                .ok()?
                .then_some(())?;
        }
        Some(Box::new(Encoded { shape, values }))
    })
}

impl Encoded {
    pub fn rows(&self, rows: std::ops::Range<usize>) -> Vec<EncodedRow<'_>> {
        rows.map(|row| EncodedRow { all: self, start: row * self.shape.len() }).collect()
    }
}

pub(super) struct EncodedRow<'a> {
    all: &'a Encoded,
    start: usize,
}

impl Fields for EncodedRow<'_> {
    fn shape(&self) -> Result<Shape> {
        Ok(self.all.shape.clone())
    }

    fn suits(&self, shape: &Shape) -> bool {
        self.all.shape.names() == shape.names() && self.all.shape.len() == shape.len()
    }

    /// The plan was chosen by `suits`, and the rows of one write all have the same shape.
    #[inline]
    fn fill(&self, shape: &mut Shape, row: &mut impl Row) -> Result<bool> {
        for field in 0..shape.len() {
            row.put(field, self.all.values.get(self.start + field))?;
        }
        Ok(true)
    }
}

/// Adds one row to a list of values.
pub(super) struct Appender<'a> {
    pub values: &'a mut Values,
    pub start: usize,
}

impl Row for Appender<'_> {
    #[inline(always)]
    fn put(&mut self, _: usize, value: Value<'_>) -> Result<()> {
        self.values.push(value);
        Ok(())
    }

    fn clear(&mut self) {
        self.values.truncate(self.start);
    }
}
