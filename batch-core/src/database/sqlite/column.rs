//! What fits an SQLite column. Left alone, SQLite stores any value anywhere, and rounds long decimals.

use super::binding::Binder;
use crate::Result;
use crate::record::Value;

pub(super) struct Column {
    name: String,
    affinity: Affinity,
}

#[derive(Clone, Copy, PartialEq)]
enum Affinity {
    Integer,
    Text,
    Any,
    Real,
    Numeric,
    /// A name that means text to people, and NUMERIC to SQLite.
    MeantAsText,
}

/// As many as a 64-bit float always keeps.
const EXACT_DIGITS: usize = 15;

impl Column {
    /// Follows SQLite's rules for a declared type, in their order.
    pub fn new(name: String, declared: &str) -> Self {
        let declared = declared.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        let affinity = if has(&["POINT", "INTERVAL"]) {
            // The letters INT make no promise here, and SQLite converts as it does for NUMERIC.
            Affinity::Numeric
        } else if has(&["INT"]) {
            Affinity::Integer
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Affinity::Text
        } else if has(&["BLOB"]) || declared.is_empty() || declared == "ANY" {
            Affinity::Any
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Affinity::Real
        } else if has(&["STRING", "UUID", "GUID", "ENUM"]) {
            Affinity::MeantAsText
        } else {
            Affinity::Numeric
        };
        Self { name, affinity }
    }

    #[inline(always)]
    pub fn bind<'text>(
        &self,
        binder: &mut Binder<'_, '_, 'text>,
        number: usize,
        value: Value<'text>,
    ) -> Result<()> {
        let fits = match value {
            Value::Null | Value::Bool(_) => true,
            Value::Integer(_) => self.affinity != Affinity::Real,
            Value::Text(text) | Value::Json(text) => match self.affinity {
                Affinity::Text | Affinity::Any => true,
                Affinity::Numeric => text.len() <= EXACT_DIGITS,
                Affinity::Integer | Affinity::Real | Affinity::MeantAsText => false,
            },
            Value::Real(_) => !matches!(self.affinity, Affinity::Integer | Affinity::Text),
            Value::Number(_) | Value::Bytes(_) => false,
        };
        let outcome = match value {
            _ if !fits => self.bind_converted(binder, number, value),
            Value::Text(text) => binder.bind_borrowed(number, text),
            _ => binder.bind(number, value),
        };
        outcome.map_err(|reason| value.misfit(&self.name, reason))
    }

    #[inline(never)]
    fn bind_converted(
        &self,
        binder: &mut Binder<'_, '_, '_>,
        number: usize,
        value: Value<'_>,
    ) -> Result<(), &'static str> {
        let shown;
        let text = match (value, self.affinity) {
            (_, Affinity::Real) if value.is_rounded_by_f64() => return Err(Value::ROUNDED),
            (Value::Integer(_), _) => return binder.bind(number, value),
            (Value::Bytes(_), Affinity::Integer | Affinity::Real) => {
                return Err("the column holds numbers");
            }
            (Value::Bytes(_) | Value::Number(_), Affinity::Any) | (Value::Bytes(_), _) => {
                return binder.bind(number, value);
            }
            (Value::Text(text) | Value::Json(text) | Value::Number(text), _) => text,
            (other, _) => {
                shown = other.to_string();
                &shown
            }
        };
        let converted = match self.affinity {
            Affinity::Integer => Value::Integer(
                whole_number(text).ok_or("the column holds whole numbers of up to 64 bits")?,
            ),
            Affinity::Real => {
                Value::Real(text.trim().parse().map_err(|_| "the column holds numbers")?)
            }
            Affinity::Numeric if would_be_rounded(text) => {
                return Err("SQLite would round it to 15 digits. Declare the column as TEXT");
            }
            Affinity::MeantAsText if would_be_respelled(text) => {
                return Err("SQLite would turn it into a number. Declare the column as TEXT");
            }
            _ => Value::Text(text),
        };
        binder.bind(number, converted)
    }
}

fn whole_number(text: &str) -> Option<i64> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// Whether text that is stored as a number would come back as other text, as `00501` would.
fn would_be_respelled(text: &str) -> bool {
    match (text.parse::<i64>(), text.trim_ascii().parse::<f64>()) {
        (Ok(number), _) => number.to_string() != text,
        // Rust also reads `inf` and `NaN`, which SQLite leaves alone.
        (_, Ok(number)) if text.bytes().any(|byte| byte.is_ascii_digit()) => {
            number.to_string() != text || would_be_rounded(text)
        }
        _ => false,
    }
}

/// A NUMERIC column turns text that looks like a number into one.
fn would_be_rounded(text: &str) -> bool {
    text.trim().parse::<i64>().is_err() && text.trim().parse::<f64>().is_ok() && {
        let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
        let significant = mantissa.trim_matches(|c| !matches!(c, '1'..='9'));
        significant.bytes().filter(u8::is_ascii_digit).count() > EXACT_DIGITS
    }
}
