//! Items taken apart into their values ahead of the write, on the reader's thread.

use serde::Serialize;

use super::shape::{Fields, RowSink, Shape};
use crate::Result;
use crate::item::{Prepared, Preparer};
use crate::record::Values;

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
        let mut shape = items.first()?.shape().ok()?;
        T::values(items, &mut shape, &mut values).ok()??;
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
    fn fill(&self, shape: &mut Shape, row: &mut impl RowSink) -> Result<bool> {
        for field in 0..shape.len() {
            row.put(field, self.all.values.get(self.start + field))?;
        }
        Ok(true)
    }

    /// The rows of one write follow each other.
    fn values<'a>(
        rows: &'a [Self],
        _: &mut Shape,
        _: &'a mut Values,
    ) -> Result<Option<(&'a Values, usize)>> {
        Ok(rows.first().map(|first| (&first.all.values, first.start)))
    }
}
