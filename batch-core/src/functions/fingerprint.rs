//! A running hash of items, with which a reader that resumes by count checks what it passes over.
//!
//! It is stored in checkpoints, so what it computes must never change. It covers values only:
//! renaming a field or widening an integer, which a bug fix may do, is no change of input.

use serde::ser::{self, Serialize};
use serde_json::Error;

use crate::model::{is_hash_set, unstorable};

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
        let mut hasher = Hasher { hash: self.0 };
        item.serialize(&mut hasher)?;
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

struct Hasher {
    hash: u64,
}

impl Hasher {
    #[inline]
    fn word(&mut self, word: u64) -> Result<(), Error> {
        self.hash = mix(self.hash, word);
        Ok(())
    }

    fn unordered(&mut self) -> Unordered<'_> {
        Unordered { outer: self, entry: Hasher { hash: 0 }, sum: 0 }
    }
}

macro_rules! words {
    ($($method:ident($value:ident: $type:ty) => $word:expr;)*) => {$(
        #[inline]
        fn $method(self, $value: $type) -> Result<(), Error> {
            self.word($word)
        }
    )*};
}

macro_rules! openings {
    ($($method:ident($($type:ty),*);)*) => {$(
        #[inline]
        fn $method(self, $(_: $type),*) -> Result<Self, Error> {
            Ok(self)
        }
    )*};
}

type Name = &'static str;

impl<'a> ser::Serializer for &'a mut Hasher {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Unordered<'a>;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    words! {
        serialize_bool(value: bool) => value.into();
        serialize_char(value: char) => value.into();
        serialize_i8(value: i8) => value as u64;
        serialize_i16(value: i16) => value as u64;
        serialize_i32(value: i32) => value as u64;
        serialize_i64(value: i64) => value as u64;
        serialize_i128(value: i128) => mix((value >> 64) as u64, value as u64);
        serialize_u8(value: u8) => value.into();
        serialize_u16(value: u16) => value.into();
        serialize_u32(value: u32) => value.into();
        serialize_u64(value: u64) => value;
        serialize_u128(value: u128) => mix((value >> 64) as u64, value as u64);
        serialize_f32(value: f32) => f64::from(value).to_bits();
        serialize_f64(value: f64) => value.to_bits();
        serialize_unit_struct(_name: Name) => NOTHING;
    }

    openings! {
        serialize_seq(Option<usize>);
        serialize_tuple(usize);
        serialize_tuple_struct(Name, usize);
        serialize_struct(Name, usize);
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<(), Error> {
        self.serialize_bytes(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Error> {
        self.word(xxhash_rust::xxh3::xxh3_64(bytes))
    }

    #[inline]
    fn serialize_none(self) -> Result<(), Error> {
        self.word(NOTHING)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<(), Error> {
        self.word(NOTHING)
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Result<(), Error> {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Result<(), Error> {
        (variant, value).serialize(self)
    }

    fn serialize_tuple_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Self, Error> {
        variant.serialize(&mut *self).map(|()| self)
    }

    fn serialize_struct_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Self, Error> {
        variant.serialize(&mut *self).map(|()| self)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Unordered<'a>, Error> {
        Ok(self.unordered())
    }

    fn collect_seq<I>(self, values: I) -> Result<(), Error>
    where
        I: IntoIterator<Item: Serialize>,
    {
        if is_hash_set::<I>() {
            return self.collect_map(values.into_iter().map(|value| (value, ())));
        }
        values.into_iter().try_for_each(|value| value.serialize(&mut *self))?;
        self.word(END)
    }
}

macro_rules! compounds {
    ($($name:ident::$method:ident($($key:ty)?) $(ends with $end:ident)?;)*) => {$(
        impl ser::$name for &mut Hasher {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Result<(), Error> {
                value.serialize(&mut **self)
            }

            #[inline]
            fn end(self) -> Result<(), Error> {
                $(self.word($end)?;)?
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element() ends with END;
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(Name);
    SerializeStructVariant::serialize_field(Name);
}

/// Hashes each entry of a map alone and adds the hashes up, so that their order does not count.
struct Unordered<'a> {
    outer: &'a mut Hasher,
    entry: Hasher,
    sum: u64,
}

impl ser::SerializeMap for Unordered<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.entry.hash = 0;
        key.serialize(&mut self.entry)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        value.serialize(&mut self.entry)?;
        self.sum = self.sum.wrapping_add(mix(self.entry.hash, END));
        Ok(())
    }

    fn end(self) -> Result<(), Error> {
        self.outer.word(self.sum)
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
    }
}
