//! Numbers as people write them, and what a type can hold of them.

use serde::de::Visitor;

use super::Locale;
use crate::record::Mismatch;
use crate::record::walk::Done;

pub(super) const TOO_MANY_DIGITS: &str =
    "it has more digits than a `Decimal` holds, which is about 28";
const SETTLE: &str = "Call `.decimal_comma()` on the reader if the file writes numbers like \
                      1.234,5, or `.decimal_point()` if like 1,234.5";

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

/// Gives a whole number as the narrowest type that serde has for it.
pub(super) fn visit_digits<'de, V: Visitor<'de>>(
    digits: &str,
    visitor: V,
) -> Option<Done<V::Value>> {
    Some(match (digits.parse(), digits.parse(), digits.parse()) {
        (Ok(number), ..) => visitor.visit_i64(number),
        (_, Ok(number), _) => visitor.visit_u64(number),
        (.., Ok(number)) => visitor.visit_i128(number),
        _ => visitor.visit_u128(digits.parse().ok()?),
    })
}
