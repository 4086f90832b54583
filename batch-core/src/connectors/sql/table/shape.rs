//! Which fields an item has, and the passing of its values to their columns.

use serde::Serialize;

use crate::Result;
use crate::record::{FieldVisitor, Flattener};
use crate::record::{Row, Value, Values};

/// The most bytes of values to copy out of several items at once.
const MOST_BYTES: usize = 8 << 20;

/// Takes one row's values, in the order of a shape's fields.
pub(super) trait RowSink {
    fn put(&mut self, field: usize, value: Value<'_>) -> Result<()>;
    /// Forgets the values that it was given.
    fn clear(&mut self);
}

/// An item, or the values that were taken from one.
pub(super) trait Fields: Sized {
    fn shape(&self) -> Result<Shape>;
    /// Whether it can fill rows of this shape, which is like its own.
    fn suits(&self, shape: &Shape) -> bool;
    /// Gives its values to `row`. If it has other fields, returns false and leaves `row` unfinished.
    fn fill(&self, shape: &mut Shape, row: &mut impl RowSink) -> Result<bool>;

    /// The values of all these, row after row from the index given, unless one has other fields or
    /// they are too large to copy at once.
    fn values<'a>(
        rows: &'a [Self],
        shape: &mut Shape,
        spare: &'a mut Values,
    ) -> Result<Option<(&'a Values, usize)>> {
        spare.clear();
        for row in rows {
            if spare.size() > MOST_BYTES
                || !row.fill(shape, &mut Appender { start: spare.len(), values: spare })?
            {
                return Ok(None);
            }
        }
        Ok(Some((spare, 0)))
    }
}

impl<T: Serialize> Fields for T {
    fn shape(&self) -> Result<Shape> {
        Shape::of(self)
    }

    fn suits(&self, _: &Shape) -> bool {
        true
    }

    #[inline]
    fn fill(&self, shape: &mut Shape, row: &mut impl RowSink) -> Result<bool> {
        shape.fill(row, self)
    }
}

#[derive(Clone)]
pub(super) struct Shape {
    /// Empty for a tuple or a lone value.
    names: Vec<String>,
    length: usize,
    flattener: Flattener,
}

impl Shape {
    fn of(item: &impl Serialize) -> Result<Self> {
        let values = Row::of(item)?;
        let names =
            (0..values.len()).filter_map(|index| values.name(index)).map(str::to_owned).collect();
        Ok(Self { names, length: values.len(), flattener: Flattener::default() })
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn names(&self) -> Option<&[String]> {
        (!self.names.is_empty()).then_some(&self.names)
    }

    /// Whether it has the same fields, in any order.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.length, self.names.len()) == (other.length, other.names.len())
            && self.names.iter().all(|name| other.names.contains(name))
    }

    #[inline]
    fn fill(&mut self, row: &mut impl RowSink, item: &impl Serialize) -> Result<bool> {
        let mut sink = InOrder { names: &self.names, length: self.length, next: 0, row };
        self.flattener.flatten(item, &mut sink)?;
        if sink.next == self.length { Ok(true) } else { self.fill_by_name(row, &Row::of(item)?) }
    }

    /// Each `HashMap` has an order of its own.
    #[cold]
    fn fill_by_name(&self, row: &mut impl RowSink, values: &Row) -> Result<bool> {
        let positions: Vec<_> =
            self.names.iter().filter_map(|name| values.position(name, 0)).collect();
        if (positions.len(), values.len()) != (self.length, self.length) {
            return Ok(false);
        }
        row.clear();
        positions
            .into_iter()
            .enumerate()
            .try_for_each(|(field, position)| row.put(field, values.value(position)))?;
        Ok(true)
    }
}

struct InOrder<'a, R> {
    names: &'a [String],
    length: usize,
    /// Beyond `length` for good once a value is not the expected one.
    next: usize,
    row: &'a mut R,
}

impl<R: RowSink> FieldVisitor for InOrder<'_, R> {
    #[inline(always)]
    fn put(&mut self, name: Option<&str>, value: Value<'_>) -> Result<()> {
        let field = self.next;
        let is_expected = match name {
            Some(name) => self.names.get(field).is_some_and(|expected| name == expected),
            None => self.names.is_empty() && field < self.length,
        };
        self.next = if is_expected { field + 1 } else { usize::MAX };
        if is_expected { self.row.put(field, value) } else { Ok(()) }
    }
}

/// Adds one row to a list of values.
pub(super) struct Appender<'a> {
    pub values: &'a mut Values,
    pub start: usize,
}

impl RowSink for Appender<'_> {
    #[inline(always)]
    fn put(&mut self, _: usize, value: Value<'_>) -> Result<()> {
        self.values.push(value);
        Ok(())
    }

    fn clear(&mut self) {
        self.values.truncate(self.start);
    }
}
