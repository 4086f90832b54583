//! From the text of one JSON value to an item.
//!
//! serde_json reads nearly every record. The others are read again as a [`Tree`], which knows
//! more spellings and can name the value at fault.

use std::cell::OnceCell;

use serde::de::DeserializeOwned;

use crate::RecordError;
use crate::format::Next;
use crate::record::Schema;
use crate::record::decode::{Locale, Tree};

#[derive(Default)]
pub(super) struct Items {
    has_decimals: OnceCell<bool>,
    tree: Tree,
    pub locale: Locale,
}

impl Items {
    /// Whether what serde_json makes of this record can be trusted. It knows nothing of the
    /// reader's options, and passes a number through `f64` on its way to a `Decimal`.
    #[inline]
    pub fn is_plain<T: DeserializeOwned>(&self, json: &str) -> bool {
        self.locale.date_format.is_none()
            && self.locale.decimal_mark != Some(',')
            && !(*self.has_decimals.get_or_init(|| Schema::of::<T>().may_hold_decimal())
                && has_long_number(json.as_bytes()))
    }

    #[inline(always)]
    pub fn read<T: DeserializeOwned>(&mut self, json: &str) -> Next<T> {
        if self.is_plain::<T>(json)
            && let Ok(item) = serde_json::from_str(json)
        {
            return Ok(Some(item));
        }
        Ok(Some(self.read_with_care(json)?))
    }

    #[cold]
    fn read_with_care<T: DeserializeOwned>(&mut self, json: &str) -> Result<T, RecordError> {
        self.tree.parse_json(json)?;
        Ok(self.tree.read(&self.locale)?)
    }
}

/// Whether some number has more digits than the 15 that an `f64` keeps.
fn has_long_number(json: &[u8]) -> bool {
    const LONG: usize = 16;
    let is_digit = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.');
    // Any run that long covers one of these places.
    (0..json.len()).step_by(LONG).any(|at| {
        let (before, after) = json.split_at(at);
        let ahead = after.iter().take(LONG).take_while(is_digit).count();
        ahead > 0 && ahead + before.iter().rev().take(LONG).take_while(is_digit).count() >= LONG
    })
}
