//! Numbers as people write them, and what a type can hold of them.

use std::num::IntErrorKind::{NegOverflow, PosOverflow};
use std::str::FromStr;

use serde::de::Visitor;

use super::Locale;
use crate::record::Mismatch;
use crate::record::walk::Done;

pub(super) const TOO_MANY_DIGITS: &str =
    "it has more digits than a `Decimal` holds, which is about 28";
pub(super) const TOO_LARGE: &str = "the number is too large";
const SETTLE: &str = "Call `.decimal_comma()` on the reader if the file writes numbers like \
                      1.234,5, or `.decimal_point()` if like 1,234.5";

/// An integer that cannot overflow, perhaps after spaces.
#[inline(always)]
pub(super) fn short_integer(mut digits: &[u8]) -> Option<i64> {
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

/// A number that a `Decimal` can be given as it is.
#[inline(always)]
pub(super) fn short_decimal<'a>(text: &'a str, locale: &Locale) -> Option<&'a str> {
    let text = text.trim_ascii();
    let is_plain = (1..=28).contains(&text.len())
        && locale.decimal_mark != Some(',')
        && text.ends_with(|last: char| last.is_ascii_digit())
        && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
    is_plain.then_some(text)
}

#[inline]
pub(super) fn float<F: FromStr + Into<f64> + Copy>(text: &str, locale: &Locale) -> Done<F> {
    let is_in_range = |number: &F| (*number).into().is_finite() || !has_digits(text);
    let misleads = locale.decimal_mark == Some(',') && text.contains('.');
    match text.trim_ascii().parse().ok().filter(is_in_range) {
        Some(number) if !misleads => Ok(number),
        _ => {
            let number = plain(text, locale)?.parse().ok();
            number.filter(is_in_range).ok_or_else(|| Mismatch::new(TOO_LARGE))
        }
    }
}

/// `inf` and `NaN` have none. A number that has overflowed does.
pub(super) fn has_digits(number: &str) -> bool {
    number.bytes().any(|byte| byte.is_ascii_digit())
}

/// The digits of a whole number, with its sign. `12.0` is whole.
pub(super) fn whole(text: &str, locale: &Locale) -> Done<String> {
    let number = plain(text, locale)?;
    let (digits, fraction) = number.split_once('.').unwrap_or((&number, ""));
    let could_be_thousands = fraction.len() == 3 && is_first_group(digits.trim_start_matches('-'));
    if locale.decimal_mark.is_none() && could_be_thousands && !text.contains(',') {
        return Err(Mismatch::new(format!("the point could mark decimals or thousands. {SETTLE}")));
    }
    if number.contains('e') {
        return Err(Mismatch::new(
            "expected a whole number, and an exponent is how a spreadsheet shows one that it has \
             rounded. Format the column as plain numbers and export it again",
        ));
    }
    if fraction.bytes().any(|digit| digit != b'0') {
        return Err(Mismatch::new("expected a whole number"));
    }
    Ok(digits.to_owned())
}

/// The number as Rust writes it: no padding, no thousands marks, a point before the decimals.
pub(super) fn plain(text: &str, locale: &Locale) -> Done<String> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Mismatch::new(
            "expected a number. Make the field an `Option` if it may be empty",
        ));
    }
    let mark = locale.decimal_mark.unwrap_or('.');
    let other_mark = if mark == '.' { ',' } else { '.' };
    match (respell(text, mark), respell(text, other_mark), locale.decimal_mark) {
        (Some(_), Some(_), None) if text.contains(',') => {
            Err(Mismatch::new(format!("the comma could mark decimals or thousands. {SETTLE}")))
        }
        (Some(number), ..) => Ok(number),
        // Taking `12,5` as it comes would let `1.234` in the same file be misread.
        (None, Some(_), None) => {
            Err(Mismatch::new("this has a decimal comma. Call `.decimal_comma()` on the reader"))
        }
        (None, Some(_), Some(_)) => {
            Err(Mismatch::new(format!("the reader was told that `{mark}` marks the decimals")))
        }
        (None, None, _) => Err(Mismatch::new("expected a number")),
    }
}

fn respell(text: &str, mark: char) -> Option<String> {
    let (sign, text) = match text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-')) {
        Some(text) => ("-", text),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (text, exponent) = match text.split_once(['e', 'E']) {
        Some((text, exponent)) => (text, Some(exponent.parse::<i32>().ok()?)),
        None => (text, None),
    };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let groups: Vec<_> = whole.split([',', '.', ' ', '\u{A0}', '\u{202F}', '\'', '’']).collect();
    let grouped = match groups[..] {
        [_] => true,
        [first, ref others @ ..] => {
            is_first_group(first) && others.iter().all(|group| group.len() == 3)
        }
        [] => false,
    };
    let whole = groups.concat();
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    if !grouped || digits.peek().is_none() || !digits.all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let zero = if whole.is_empty() { "0" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    let exponent = exponent.map(|exponent| format!("e{exponent}")).unwrap_or_default();
    Some([sign, zero, &whole, point, fraction, &exponent].concat())
}

fn is_first_group(digits: &str) -> bool {
    (1..=3).contains(&digits.len()) && !digits.starts_with('0')
}

/// Whether this is a plain number that a `Decimal` cannot hold. Its parser rounds without a word.
pub(super) fn has_too_many_digits(number: &str) -> bool {
    const MOST_DECIMALS: usize = 28;
    if number.len() <= MOST_DECIMALS {
        return false;
    }
    let digits = number.split('e').next().unwrap_or_default().trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let units = format!("0{whole}{fraction}");
    let fits = units.parse::<u128>().is_ok_and(|units| units < 1 << 96);
    units.bytes().all(|byte| byte.is_ascii_digit()) && (!fits || fraction.len() > MOST_DECIMALS)
}

/// Whether these are the digits that the nearest float prints as, and so how one would have been stored.
pub(super) fn is_own_spelling(number: &str, shortest: impl Fn(f64) -> String) -> bool {
    // A number and its nearest float are too close to have the same digits in other places.
    let significant = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
        mantissa.trim_matches(['-', '0', '.']).replace('.', "")
    };
    number.parse().is_ok_and(|near| significant(&shortest(near)) == significant(number))
}

/// Gives a plain number with no fraction but zeros as the narrowest type that serde has for it.
pub(super) fn visit_whole<'de, V: Visitor<'de>>(number: &str, visitor: V) -> Done<V::Value> {
    let digits = match number.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => number,
    };
    match (digits.parse(), digits.parse(), digits.parse(), digits.parse()) {
        (Ok(number), ..) => visitor.visit_i64(number),
        (_, Ok(number), ..) => visitor.visit_u64(number),
        (_, _, Ok(number), _) => visitor.visit_i128(number),
        (.., Ok(number)) => visitor.visit_u128(number),
        (_, _, Err(error), _) if matches!(error.kind(), PosOverflow | NegOverflow) => {
            Err(Mismatch::new(TOO_LARGE))
        }
        _ => Err(Mismatch::new("expected a whole number")),
    }
}
