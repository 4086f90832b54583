//! Takes items apart into the rows of a plugin's format, and writes a row as JSON.

use serde::{Serialize, Serializer};

use super::{Encoder, Written};
use crate::error::Fault;
use crate::record::{Flattener, Row, Value};

/// Appends an object or, if the values have no names, an array or the only value.
pub(super) fn append_as_json(row: &Row, out: &mut Vec<u8>) {
    let value = |index| match row.value(index) {
        // As text, its point could be taken for a separator of thousands.
        Value::Number(digits) => Value::Json(digits),
        value => value,
    };
    let (json, all) = (&mut serde_json::Serializer::new(out), 0..row.len());
    // Neither a `Value` nor a `Vec` can fail.
    let _ = if all.clone().all(|index| row.name(index).is_some()) {
        json.collect_map(all.map(|index| (row.name(index).unwrap_or_default(), value(index))))
    } else if row.len() == 1 {
        value(0).serialize(json)
    } else {
        json.collect_seq(all.map(value))
    };
}

/// A plugin's encoder, with the row that it is given each item in.
pub(super) struct RowEncoder {
    pub encoder: Box<dyn CloneEncoder>,
    flattener: Flattener,
    row: Row,
}

pub(super) trait CloneEncoder: Encoder<Row> + Sync {
    fn duplicate(&self) -> RowEncoder;
}

impl<E: Encoder<Row> + Clone + Sync + 'static> CloneEncoder for E {
    fn duplicate(&self) -> RowEncoder {
        RowEncoder::new(self.clone())
    }
}

impl Clone for RowEncoder {
    fn clone(&self) -> Self {
        self.encoder.duplicate()
    }
}

impl RowEncoder {
    pub fn new(encoder: impl CloneEncoder + 'static) -> Self {
        Self { encoder: Box::new(encoder), flattener: Flattener::default(), row: Row::default() }
    }

    /// Takes an item apart, for the encoder.
    pub fn with_row(&mut self, item: &impl Serialize) -> Written<(&mut dyn CloneEncoder, &Row)> {
        self.row.clear();
        self.flattener.flatten(item, &mut self.row).map_err(Fault::classify)?;
        Ok((&mut *self.encoder, &self.row))
    }
}
