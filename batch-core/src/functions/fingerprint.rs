//! A running hash of items, with which a reader that resumes by count checks what it passes over.
//!
//! It is stored in checkpoints, so what it computes must never change. It covers values only:
//! renaming a field or widening an integer, which a bug fix may do, is no change of input.

use serde::Serialize;
use serde::ser::Error as _;
use serde_json::Error;
use xxhash_rust::xxh3::xxh3_64;

use crate::model::{is_hash_set, unstorable};
use crate::record::walk::{Compound, Done, Integer, Scalar, Walker};

/// The hash of everything added so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    /// That of a reader's state, which tells whether a call has moved it on.
    pub fn of_state<S: Serialize>(state: &S) -> crate::Result<Self> {
        let mut fingerprint = Self::default();
        fingerprint.add(state).map_err(unstorable::<S>)?;
        Ok(fingerprint)
    }

    /// The hash of one item alone.
    pub fn digest(item: &impl Serialize) -> Result<u64, Error> {
        let mut fingerprint = Self::default();
        fingerprint.add(item).map(|()| fingerprint.0)
    }

    /// Adds an item.
    #[inline]
    pub fn add(&mut self, item: &impl Serialize) -> Result<(), Error> {
        let mut hasher = Hasher { hash: self.0, entries: 0 };
        hasher.walk(item).map_err(Error::custom)?;
        self.0 = hasher.hash;
        Ok(())
    }

    /// Adds a record that could not be read. The error's text may differ from run to run.
    pub fn add_failure(&mut self) {
        self.0 = mix(self.0, FAILURE);
    }
}

// Marks that keep `None`, a failure and the end of a list apart from small numbers.
const FAILURE: u64 = 0xF1F1_F1F1_F1F1_F1F1;
const NOTHING: u64 = 0xF2F2_F2F2_F2F2_F2F2;
const END: u64 = 0xF3F3_F3F3_F3F3_F3F3;

/// One-to-one in each argument, so a change to a single word always shows.
#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ (product >> 29)
}

#[derive(Clone, Copy)]
struct Hasher {
    hash: u64,
    /// Each entry of a map is hashed alone and added to this, so that their order does not count.
    entries: u64,
}

impl Hasher {
    #[inline]
    fn word(&mut self, word: u64) -> Done {
        self.hash = mix(self.hash, word);
        Ok(())
    }
}

impl Walker for Hasher {
    /// With the state from before the compound.
    type Open = (Compound, Self);

    #[inline(always)]
    fn scalar(&mut self, scalar: Scalar<'_>) -> Done {
        self.word(match scalar {
            Scalar::None | Scalar::Unit => NOTHING,
            Scalar::Bool(value) => value.into(),
            Scalar::Char(value) => value.into(),
            Scalar::F32(value) => f64::from(value).to_bits(),
            Scalar::F64(value) => value.to_bits(),
            Scalar::Text(text) | Scalar::Variant(text) => xxh3_64(text.as_bytes()),
            Scalar::Bytes(bytes) => xxh3_64(bytes),
        })
    }

    #[inline(always)]
    fn integer<N: Integer>(&mut self, number: N) -> Done {
        let negative = |_| number.try_into().map_or(0, i128::cast_unsigned);
        let bits: u128 = number.try_into().unwrap_or_else(negative);
        let (high, low) = ((bits >> 64) as u64, bits as u64);
        self.word(if size_of::<N>() > 8 { mix(high, low) } else { low })
    }

    fn display<T: std::fmt::Display + ?Sized>(&mut self, value: &T) -> Done {
        self.walk(&value.to_string())
    }

    fn variant(&mut self, _: u32, name: &'static str) -> Done {
        self.walk(name)
    }

    #[inline(always)]
    fn open(&mut self, compound: Compound) -> Done<Self::Open> {
        let before = *self;
        if let Compound::Map = compound {
            self.entries = 0;
        }
        Ok((compound, before))
    }

    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.hash = 0;
        self.walk(key)
    }

    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.walk(value)?;
        self.entries = self.entries.wrapping_add(mix(self.hash, END));
        Ok(())
    }

    #[inline(always)]
    fn close(&mut self, (compound, before): Self::Open) -> Done {
        match compound {
            Compound::List => self.word(END),
            Compound::Map => {
                let entries = std::mem::replace(self, before).entries;
                self.word(entries)
            }
            Compound::Tuple | Compound::Struct(_) => Ok(()),
        }
    }

    fn collection<I: IntoIterator<Item: Serialize>>(&mut self, values: I) -> Done {
        if !is_hash_set::<I>() {
            return self.list(values);
        }
        let open = self.open(Compound::Map)?;
        values.into_iter().try_for_each(|value| self.key(&value).and_then(|()| self.value(&())))?;
        self.close(open)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, HashMap, HashSet};

    use super::*;

    fn of(item: &impl Serialize) -> Fingerprint {
        let mut fingerprint = Fingerprint::default();
        fingerprint.add(item).unwrap();
        fingerprint
    }

    #[test]
    fn the_order_of_maps_and_sets_does_not_count() {
        let map = || (0..100).map(|n| (n, n * n)).collect::<HashMap<_, _>>();
        let set = || (0..100).collect::<HashSet<_>>();
        assert_eq!(of(&(map(), set())), of(&(map(), set())));
    }

    #[test]
    fn values_that_move_are_a_change() {
        assert_ne!(of(&vec![1, 2]), of(&vec![2, 1]));
        assert_ne!(of(&("ab", "c")), of(&("a", "bc")));
        assert_ne!(of(&(vec![1], vec![2, 3])), of(&(vec![1, 2], vec![3])));
        assert_ne!(of(&(Some(0), None::<u8>)), of(&(None::<u8>, Some(0))));
        assert_ne!(of(&BTreeMap::from([(1, 1), (2, 2)])), of(&BTreeMap::from([(1, 2), (2, 1)])));
    }

    #[test]
    fn a_wider_integer_is_no_change() {
        assert_eq!(of(&(7_u8, -7_i16)), of(&(7_u64, -7_i64)));
    }

    #[test]
    fn stored_fingerprints_stay_valid() {
        let item = (1, -2.5, "three", None::<u8>, vec![true], BTreeMap::from([('k', ())]));
        assert_eq!(of(&item), Fingerprint(10_100_427_516_403_194_769));
        #[derive(serde::Serialize)]
        enum Kind {
            A,
            B(i128, u128),
            C { day: jiff::civil::Date },
            D(f32),
        }
        let kinds = [
            Kind::A,
            Kind::B(-3, u128::MAX),
            Kind::C { day: jiff::civil::Date::MAX },
            Kind::D(0.1),
        ];
        let maps =
            BTreeMap::from([1, 2].map(|n| (n, BTreeMap::from([(-n, HashSet::from([n, 7]))]))));
        assert_eq!(of(&(kinds, maps)), Fingerprint(11_854_434_055_439_819_005));
    }
}
