//! One value, read as whatever type its field asks for.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use serde::de::{Deserializer, IntoDeserializer, Visitor};

use super::{Misfit, Style, date, is, is_decimal, number};
use crate::record::decimal::{TOO_MANY_DIGITS, has_too_many_digits};

/// The text of one value. A plain spelling takes the short way; others are tried after it fails.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub style: &'a Style,
    /// Whether the file tells this from no value, even if it is empty.
    pub is_present: bool,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn new(text: &'a str, style: &'a Style) -> Self {
        Self { text, style, is_present: false }
    }

    /// Whether this is `None` to an optional field of type `T`. Spaces are something only to text.
    #[inline]
    pub fn is_none<T>(self) -> bool {
        let is_text = is::<T, Option<String>>() || is::<T, Option<char>>();
        if is_text {
            self.text.is_empty() && !self.is_present
        } else {
            self.text.trim_ascii_start().is_empty()
        }
    }

    #[cold]
    fn unusual_integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if let Ok(number) = self.text.trim_ascii().parse() {
            return visitor.visit_i64(number);
        }
        let digits = number::whole(self.text, self.style)?;
        if let Ok(number) = digits.parse() {
            visitor.visit_i64(number)
        } else if let Ok(number) = digits.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = digits.parse() {
            visitor.visit_i128(number)
        } else {
            visitor.visit_u128(digits.parse().map_err(|_| Misfit::new("the number is too large"))?)
        }
    }

    #[inline]
    fn float<F: std::str::FromStr + Into<f64> + Copy>(self) -> Result<F, Misfit> {
        // `inf` and `NaN` have no digits. A number that has overflowed does.
        let is_in_range = |number: &F| {
            (*number).into().is_finite() || !self.text.bytes().any(|byte| byte.is_ascii_digit())
        };
        let misleads = self.style.decimal_mark == Some(',') && self.text.contains('.');
        match self.text.trim_ascii().parse().ok().filter(is_in_range) {
            Some(number) if !misleads => Ok(number),
            _ => {
                let number = number::plain(self.text, self.style)?.parse().ok();
                number.filter(is_in_range).ok_or_else(|| Misfit::new("the number is too large"))
            }
        }
    }

    #[inline]
    fn decimal<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let text = self.text.trim_ascii();
        let is_plain = (1..=28).contains(&text.len())
            && self.style.decimal_mark != Some(',')
            && text.ends_with(|last: char| last.is_ascii_digit())
            && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
        if is_plain {
            return visitor.visit_str(text);
        }
        let number = number::plain(self.text, self.style)?;
        if has_too_many_digits(&number) {
            return Err(Misfit::new(TOO_MANY_DIGITS));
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

macro_rules! integers {
    ($($method:ident)*) => {$(
        #[inline(always)] fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
            match short_integer(self.text.as_bytes()) {
                Some(number) => visitor.visit_i64(number),
                None => self.unusual_integer(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Misfit;

    /// Gives text, and never guesses that it is a number: `00501` must stay what it is.
    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let is_date =
            is::<V::Value, Date>() || is::<V::Value, DateTime>() || is::<V::Value, Timestamp>();
        if is_decimal::<V::Value>() {
            self.decimal(visitor)
        } else if is_date && !(self.style.date_format.is_none() && date::is_iso(self.text)) {
            visitor.visit_str(&date::to_iso(self.text, self.style)?)
        } else {
            visitor.visit_str(self.text)
        }
    }

    integers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_f32(self.float()?)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_f64(self.float()?)
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let is_any =
            |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(self.text.trim()));
        if is_any(["true", "1", "yes", "y", "t"]) {
            visitor.visit_bool(true)
        } else if is_any(["false", "0", "no", "n", "f"]) {
            visitor.visit_bool(false)
        } else {
            Err(Misfit::new("expected true or false, yes or no, 1 or 0"))
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.is_none::<V::Value>() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_enum(variant_named(variants, self.text).into_deserializer())
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf seq tuple tuple_struct map struct identifier ignored_any
    }
}

/// The variant that `text` names, or the only one that it names but for case and padding.
///
/// Punctuation counts here, unlike in a header: `A+` is not `A`.
pub(super) fn variant_named<'a>(variants: &[&'a str], text: &'a str) -> &'a str {
    if variants.contains(&text) {
        return text;
    }
    let mut alike = variants.iter().filter(|variant| variant.eq_ignore_ascii_case(text.trim()));
    match (alike.next(), alike.next()) {
        (Some(variant), None) => variant,
        _ => text,
    }
}
