//! Which fields an item has, and the taking apart of items into their values.

use std::ops::Range;

use serde::Serialize;

use crate::Result;
use crate::database::driver::Batch;
use crate::item::{Prepared, Preparer};
use crate::record::{FieldVisitor, Flattener, Row, Value, Values};

/// The most bytes of values to take out of items ahead of their write.
const MOST_PREPARED_BYTES: usize = 8 << 20;
/// A batch ends early at about this many bytes, which are copied several times on their way out.
pub(super) const BATCH_BYTES: usize = 2 << 20;

/// The fields of an item.
#[derive(Clone)]
pub(super) struct Shape {
    /// Empty for a tuple or a lone value.
    pub names: Vec<String>,
    pub length: usize,
    flattener: Flattener,
}

impl Shape {
    fn of(item: &impl Serialize) -> Result<Self> {
        let values = Row::of(item)?;
        let names =
            (0..values.len()).filter_map(|index| values.name(index)).map(str::to_owned).collect();
        Ok(Self { names, length: values.len(), flattener: Flattener::default() })
    }

    /// Replaces `values` with those of the first items, and returns their number. It stops at
    /// `most_bytes`, and before an item that has other fields or fails, unless that is the first.
    fn take(
        &mut self,
        items: &[impl Serialize],
        values: &mut Values,
        most_bytes: usize,
    ) -> Result<usize> {
        values.clear();
        for (index, item) in items.iter().enumerate() {
            let start = values.len();
            let mut row = InOrder { names: &self.names, length: self.length, next: 0, values };
            let has_shape = match self.flattener.flatten(item, &mut row) {
                Ok(()) if row.next == self.length => true,
                Ok(()) => self.take_by_name(item, values, start),
                Err(error) if index == 0 => return Err(error),
                Err(_) => false,
            };
            if !has_shape || values.size() > most_bytes {
                return Ok(index + usize::from(has_shape));
            }
        }
        Ok(items.len())
    }

    /// Each `HashMap` has an order of its own.
    #[cold]
    fn take_by_name(&self, item: &impl Serialize, values: &mut Values, start: usize) -> bool {
        let Ok(row) = Row::of(item) else { return false };
        values.truncate(start);
        let positions = self.names.iter().filter_map(|name| row.position(name, 0));
        positions.for_each(|position| values.push(row.value(position)));
        (values.len() - start, row.len()) == (self.length, self.length)
    }
}

struct InOrder<'a> {
    names: &'a [String],
    length: usize,
    /// Beyond `length` for good once a value is not the expected one.
    next: usize,
    values: &'a mut Values,
}

impl FieldVisitor for InOrder<'_> {
    #[inline(always)]
    fn put(&mut self, name: Option<&str>, value: Value<'_>) -> Result<()> {
        let is_expected = match name {
            Some(name) => self.names.get(self.next).is_some_and(|expected| name == expected),
            None => self.names.is_empty() && self.next < self.length,
        };
        self.next = if is_expected { self.next + 1 } else { usize::MAX };
        self.values.push(value);
        Ok(())
    }
}

/// The items of one write, whatever their type.
pub(super) trait Items {
    fn count(&self) -> usize;
    fn shape(&self, index: usize) -> Result<Shape>;
    /// Whether the item whose shape is `own` can give its values in the order of `other`.
    fn fits(&self, own: &Shape, other: &Shape) -> bool;
    /// The first of these items, as far as they have this shape. That may be none.
    fn batch<'a>(
        &'a self,
        rows: Range<usize>,
        shape: &mut Shape,
        spare: &'a mut Values,
    ) -> Result<Batch<'a>>;
}

impl<T: Serialize> Items for &[T] {
    fn count(&self) -> usize {
        self.len()
    }

    fn shape(&self, index: usize) -> Result<Shape> {
        Shape::of(&self[index])
    }

    fn fits(&self, own: &Shape, other: &Shape) -> bool {
        (own.length, own.names.len()) == (other.length, other.names.len())
            && other.names.iter().all(|name| own.names.contains(name))
    }

    fn batch<'a>(
        &'a self,
        rows: Range<usize>,
        shape: &mut Shape,
        spare: &'a mut Values,
    ) -> Result<Batch<'a>> {
        let rows = shape.take(&self[rows], spare, BATCH_BYTES)?;
        Ok(Batch { values: spare, first: 0, rows })
    }
}

/// The values of items that all have one shape, taken ahead of the write, on the reader's thread.
pub(super) struct Flattened {
    shape: Shape,
    values: Values,
}

/// Gives up on a batch with anything unusual in it, which the write itself then deals with.
pub(super) fn preparer<T: Serialize + 'static>() -> Preparer<T> {
    Box::new(|items, spent: Option<Prepared>| {
        let spent = spent.and_then(|spent| spent.downcast::<Flattened>().ok());
        let mut values = spent.map(|spent| spent.values).unwrap_or_default();
        let mut shape = Shape::of(items.first()?).ok()?;
        let taken = shape.take(items, &mut values, MOST_PREPARED_BYTES).ok()?;
        (taken == items.len()).then(|| Box::new(Flattened { shape, values }) as _)
    })
}

/// Some of those items.
impl Items for (&Flattened, Range<usize>) {
    fn count(&self) -> usize {
        self.1.len()
    }

    fn shape(&self, _: usize) -> Result<Shape> {
        Ok(self.0.shape.clone())
    }

    fn fits(&self, own: &Shape, other: &Shape) -> bool {
        (own.length, &own.names) == (other.length, &other.names)
    }

    fn batch<'a>(
        &'a self,
        rows: Range<usize>,
        shape: &mut Shape,
        _: &'a mut Values,
    ) -> Result<Batch<'a>> {
        let (values, first) = (&self.0.values, (self.1.start + rows.start) * shape.length);
        let row_bytes = values.size() / (values.len() / shape.length);
        Ok(Batch { values, first, rows: rows.len().min(BATCH_BYTES / row_bytes.max(1) + 1) })
    }
}
