//! Numbers as people write them. Only values that are not plainly written come here.

use super::{Misfit, Style};

const SETTLE: &str = "Call `.decimal_comma()` on the reader if the file writes numbers like \
                      1.234,5, or `.decimal_point()` if like 1,234.5";

/// The digits of a whole number, with its sign. `12.0` is whole.
pub(super) fn whole(text: &str, style: &Style) -> Result<String, Misfit> {
    let number = plain(text, style)?;
    let (digits, fraction) = number.split_once('.').unwrap_or((&number, ""));
    let could_be_thousands = fraction.len() == 3 && is_first_group(digits.trim_start_matches('-'));
    if style.decimal_mark.is_none() && could_be_thousands && !text.contains(',') {
        return Err(Misfit::new(format!("the point could mark decimals or thousands. {SETTLE}")));
    }
    if number.contains('e') {
        return Err(Misfit::new(
            "expected a whole number, and an exponent is how a spreadsheet shows one that it has \
             rounded. Format the column as plain numbers and export it again",
        ));
    }
    if fraction.bytes().any(|digit| digit != b'0') {
        return Err(Misfit::new("expected a whole number"));
    }
    Ok(digits.to_owned())
}

/// The number as Rust writes it: no padding, no thousands marks, a point before the decimals.
pub(super) fn plain(text: &str, style: &Style) -> Result<String, Misfit> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Misfit::new(
            "expected a number. Make the field an `Option` if it may be empty",
        ));
    }
    let mark = style.decimal_mark.unwrap_or('.');
    let other_mark = if mark == '.' { ',' } else { '.' };
    match (respell(text, mark), respell(text, other_mark), style.decimal_mark) {
        (Some(_), Some(_), None) if text.contains(',') => {
            Err(Misfit::new(format!("the comma could mark decimals or thousands. {SETTLE}")))
        }
        (Some(number), ..) => Ok(number),
        // Taking `12,5` as it comes would let `1.234` in the same file be misread.
        (None, Some(_), None) => {
            Err(Misfit::new("this has a decimal comma. Call `.decimal_comma()` on the reader"))
        }
        (None, Some(_), Some(_)) => {
            Err(Misfit::new(format!("the reader was told that `{mark}` marks the decimals")))
        }
        (None, None, _) => Err(Misfit::new("expected a number")),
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
