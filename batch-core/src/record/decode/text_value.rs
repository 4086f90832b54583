//! The text of one value, read as whatever type its field asks for.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use serde::de::{Deserializer, IntoDeserializer, Visitor};

use super::number::{self, TOO_MANY_DIGITS, has_too_many_digits, visit_digits};
use super::{Locale, date};
use crate::record::names::variant_named;
use crate::record::type_names::{is_decimal, is_type};
use crate::record::walk::Done;
use crate::record::{Mismatch, Names};

/// The text of one value. A plain spelling takes the short way; others are tried after it fails.
#[derive(Clone, Copy)]
pub(crate) struct TextValue<'a> {
    pub text: &'a str,
    pub locale: &'a Locale,
    /// Whether the file tells this from no value, even if it is empty.
    pub is_present: bool,
}

impl<'a> TextValue<'a> {
    #[inline]
    pub fn new(text: &'a str, locale: &'a Locale) -> Self {
        Self { text, locale, is_present: false }
    }

    /// Whether this is `None` to an optional field of type `T`. Spaces are something only to text.
    #[inline]
    pub fn is_none<T>(self) -> bool {
        let is_text = is_type::<T, Option<String>>() || is_type::<T, Option<char>>();
        if is_text {
            self.text.is_empty() && !self.is_present
        } else {
            self.text.trim_ascii_start().is_empty()
        }
    }

    #[inline(always)]
    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match short_integer(self.text.as_bytes()) {
            Some(number) => visitor.visit_i64(number),
            None => self.unusual_integer(visitor),
        }
    }

    #[cold]
    fn unusual_integer<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if let Ok(number) = self.text.trim_ascii().parse() {
            return visitor.visit_i64(number);
        }
        visit_digits(&number::whole(self.text, self.locale)?, visitor)
            .unwrap_or_else(|| Err(Mismatch::new("the number is too large")))
    }

    #[inline]
    fn float<F: std::str::FromStr + Into<f64> + Copy>(self) -> Done<F> {
        // `inf` and `NaN` have no digits. A number that has overflowed does.
        let is_in_range = |number: &F| {
            (*number).into().is_finite() || !self.text.bytes().any(|byte| byte.is_ascii_digit())
        };
        let misleads = self.locale.decimal_mark == Some(',') && self.text.contains('.');
        match self.text.trim_ascii().parse().ok().filter(is_in_range) {
            Some(number) if !misleads => Ok(number),
            _ => {
                let number = number::plain(self.text, self.locale)?.parse().ok();
                number.filter(is_in_range).ok_or_else(|| Mismatch::new("the number is too large"))
            }
        }
    }

    #[inline]
    fn decimal<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let text = self.text.trim_ascii();
        let is_plain = (1..=28).contains(&text.len())
            && self.locale.decimal_mark != Some(',')
            && text.ends_with(|last: char| last.is_ascii_digit())
            && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
        if is_plain {
            return visitor.visit_str(text);
        }
        let number = number::plain(self.text, self.locale)?;
        if has_too_many_digits(&number) {
            return Err(Mismatch::new(TOO_MANY_DIGITS));
        }
        visitor.visit_str(&number)
    }
}

/// An integer that cannot overflow, perhaps after spaces.
#[inline(always)]
fn short_integer(mut digits: &[u8]) -> Option<i64> {
    let mut sign = 1;
    if !digits.first()?.is_ascii_digit() {
        digits = digits.trim_ascii_start();
        if let [b'-', rest @ ..] = digits {
            (sign, digits) = (-1, rest);
        }
    }
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let add = |number: i64, byte: &u8| {
        byte.is_ascii_digit().then(|| number * 10 + i64::from(byte - b'0'))
    };
    Some(sign * digits.iter().try_fold(0, add)?)
}

impl<'de> Deserializer<'de> for TextValue<'_> {
    type Error = Mismatch;

    /// Gives text, and never guesses that it is a number: `00501` must stay what it is.
    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let is_date = is_type::<V::Value, Date>()
            || is_type::<V::Value, DateTime>()
            || is_type::<V::Value, Timestamp>();
        if is_decimal::<V::Value>() {
            self.decimal(visitor)
        } else if is_date && !(self.locale.date_format.is_none() && date::is_iso(self.text)) {
            visitor.visit_str(&date::to_iso(self.text, self.locale)?)
        } else {
            visitor.visit_str(self.text)
        }
    }

    forward! { integer: integers }
    forward! { deserialize_unit: deserialize_unit_struct(&str) }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_f32(self.float()?)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_f64(self.float()?)
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let is_any =
            |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(self.text.trim()));
        if is_any(["true", "1", "yes", "y", "t"]) {
            visitor.visit_bool(true)
        } else if is_any(["false", "0", "no", "n", "f"]) {
            visitor.visit_bool(false)
        } else {
            Err(Mismatch::new("expected true or false, yes or no, 1 or 0"))
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if self.is_none::<V::Value>() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: Names,
        visitor: V,
    ) -> Done<V::Value> {
        visitor.visit_enum(variant_named(variants, self.text).into_deserializer())
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Done<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf seq tuple tuple_struct map struct identifier ignored_any
    }
}
