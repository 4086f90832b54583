//! Roughly how much memory a value takes, from what it would serialize.

use serde::Serialize;

use crate::record::walk::{Compound, Done, Integer, Scalar, Walker};

/// A string's or a list's pointer, length and capacity, and the allocator's share.
const ALLOCATION: usize = 32;
/// A map's own share for each entry.
const ENTRY: usize = 48;
const WORD: usize = 8;

/// The bytes of a value and all that it owns. Nothing is formatted, so this costs a few additions.
#[inline]
pub(super) fn deep_size<T: Serialize>(value: &T) -> usize {
    let mut size = Size(0);
    // A value that cannot be serialized is for its writer to refuse.
    _ = size.walk(value);
    size.0.max(size_of::<T>())
}

struct Size(usize);

impl Size {
    #[inline(always)]
    fn add(&mut self, bytes: usize) -> Done {
        self.0 += bytes;
        Ok(())
    }
}

impl Walker for Size {
    type Open = ();

    #[inline(always)]
    fn scalar(&mut self, scalar: Scalar<'_>) -> Done {
        self.add(match scalar {
            Scalar::Bool(_) | Scalar::Variant(_) => 1,
            Scalar::Char(_) | Scalar::F32(_) => 4,
            Scalar::None | Scalar::Unit | Scalar::F64(_) => WORD,
            Scalar::Text(text) => text.len() + ALLOCATION,
            Scalar::Bytes(bytes) => bytes.len() + ALLOCATION,
        })
    }

    fn integer<N: Integer>(&mut self, _: N) -> Done {
        self.add(size_of::<N>())
    }

    fn display<T: std::fmt::Display + ?Sized>(&mut self, value: &T) -> Done {
        self.add(size_of_val(value))
    }

    #[inline]
    fn variant(&mut self, _: u32, _: &'static str) -> Done {
        self.add(WORD)
    }

    #[inline(always)]
    fn open(&mut self, compound: Compound) -> Done {
        self.add(if matches!(compound, Compound::List | Compound::Map) { ALLOCATION } else { 0 })
    }

    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.0 += ENTRY;
        self.walk(key)
    }
}
