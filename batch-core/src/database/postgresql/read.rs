//! Values from the binary form that the server sends. Those that serde knows as text become text.

use std::fmt::{Display, Write};

use jiff::civil::{Date, DateTime, Time, date};
use jiff::{SignedDuration, Span};
use postgres::types::{FromSql, Kind, Type};

use super::write::base_type;
use crate::record::{Value, Values};
use crate::{BoxError, Error, Result};

/// What dates and times are counted from.
pub(super) const EPOCH: Date = date(2000, 1, 1);

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, BoxError> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub(super) fn append_row(
    row: &postgres::Row,
    text: &mut String,
    values: &mut Values,
) -> Result<()> {
    for (index, column) in row.columns().iter().enumerate() {
        let raw: Option<Raw<'_>> = row.try_get(index).map_err(Error::wrap)?;
        values.push(read(raw, column.type_(), text).map_err(|reason| {
            let name = column.name();
            Error::new(format!(
                "cannot read the column `{name}`: {reason}. Select it as `{name}::text`"
            ))
        })?);
    }
    Ok(())
}

fn read<'a>(
    raw: Option<Raw<'a>>,
    column: &Type,
    text: &'a mut String,
) -> Result<Value<'a>, BoxError> {
    let Some(Raw(bytes)) = raw else { return Ok(Value::Null) };
    let column = base_type(column);
    let midnight = DateTime::from(EPOCH);
    let microseconds = || i64::from_sql(column, bytes).map(SignedDuration::from_micros);
    Ok(match *column {
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::XML | Type::CHAR => {
            Value::Text(str::from_utf8(bytes)?)
        }
        Type::INT8 => Value::Integer(i64::from_sql(column, bytes)?),
        Type::INT4 => Value::Integer(i32::from_sql(column, bytes)?.into()),
        Type::INT2 => Value::Integer(i16::from_sql(column, bytes)?.into()),
        Type::OID => Value::Integer(u32::from_sql(column, bytes)?.into()),
        Type::BOOL => Value::Bool(bool::from_sql(column, bytes)?),
        Type::FLOAT8 => Value::Real(f64::from_sql(column, bytes)?),
        Type::FLOAT4 => Value::Real(show(text, f32::from_sql(column, bytes)?)?.parse()?),
        Type::BYTEA => Value::Bytes(bytes),
        Type::VOID => Value::Null,
        Type::JSON => Value::Json(str::from_utf8(bytes)?),
        // The first byte is the format's version.
        Type::JSONB => Value::Json(str::from_utf8(bytes.get(1..).unwrap_or_default())?),
        Type::UUID => Value::Text(show(text, uuid::Uuid::from_slice(bytes)?)?),
        Type::NUMERIC => {
            let digits = numeric(bytes, text)?;
            digits.parse().map_or(Value::Number(digits), Value::Integer)
        }
        Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ if let Some(name) = infinity(bytes) => {
            Value::Text(name)
        }
        Type::DATE => {
            let since = SignedDuration::from_hours(24 * i64::from(i32::from_sql(column, bytes)?));
            Value::Text(show(text, EPOCH.checked_add(since)?)?)
        }
        Type::TIME => Value::Text(show(text, Time::midnight().checked_add(microseconds()?)?)?),
        Type::TIMESTAMP => Value::Text(show(text, midnight.checked_add(microseconds()?)?)?),
        Type::TIMESTAMPTZ => {
            Value::Text(show(text, format_args!("{}Z", midnight.checked_add(microseconds()?)?))?)
        }
        Type::INTERVAL => Value::Text(show(text, interval(bytes)?)?),
        Type::INET
            if bytes.get(1).is_some_and(|&bits| usize::from(bits) == 8 * (bytes.len() - 4)) =>
        {
            Value::Text(show(text, std::net::IpAddr::from_sql(column, bytes)?)?)
        }
        _ => match column.kind() {
            Kind::Array(element) => Value::Json(show(text, array(bytes, column, element)?)?),
            Kind::Enum(_) => Value::Text(str::from_utf8(bytes)?),
            _ if column.name() == "citext" => Value::Text(str::from_utf8(bytes)?),
            _ => return Err(format!("its type, {column}, has no counterpart here").into()),
        },
    })
}

fn show(text: &mut String, value: impl Display) -> Result<&str, BoxError> {
    text.clear();
    write!(text, "{value}")?;
    Ok(text)
}

/// The largest and smallest integers stand for the two infinities.
fn infinity(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x7f, rest @ ..] if rest.iter().all(|&byte| byte == 0xff) => Some("infinity"),
        [0x80, rest @ ..] if rest.iter().all(|&byte| byte == 0) => Some("-infinity"),
        _ => None,
    }
}

/// After a header of count, weight, sign and scale come digits in base 10,000.
fn numeric<'a>(bytes: &[u8], text: &'a mut String) -> Result<&'a str, BoxError> {
    let [_, weight, sign, scale, digits @ ..] = bytes.as_chunks().0 else {
        return Err("it is cut short".into());
    };
    let (weight, scale) = (i32::from(i16::from_be_bytes(*weight)), u16::from_be_bytes(*scale));
    let digit = |power: i32| {
        let index = usize::try_from(weight - power).ok();
        index.and_then(|index| digits.get(index)).map_or(0, |digit| u16::from_be_bytes(*digit))
    };
    text.clear();
    match u16::from_be_bytes(*sign) {
        0x0000 => {}
        0x4000 => text.push('-'),
        0xD000 => return Ok("Infinity"),
        0xF000 => return Ok("-Infinity"),
        _ => return Ok("NaN"),
    }
    write!(text, "{}", digit(weight.max(0)))?;
    (0..weight).rev().try_for_each(|power| write!(text, "{:04}", digit(power)))?;
    if scale > 0 {
        text.push('.');
        let end = text.len() + usize::from(scale);
        (1..=i32::from(scale.div_ceil(4)))
            .try_for_each(|place| write!(text, "{:04}", digit(-place)))?;
        text.truncate(end);
    }
    Ok(text)
}

fn interval(bytes: &[u8]) -> Result<Span, BoxError> {
    let bytes: &[u8; 16] = bytes.try_into()?;
    let time = SignedDuration::from_micros(i64::from_be_bytes(bytes[..8].try_into()?));
    let (days, months) =
        (i32::from_be_bytes(bytes[8..12].try_into()?), i32::from_be_bytes(bytes[12..].try_into()?));
    let signs = [i32::from(time.signum()), days.signum(), months.signum()];
    if signs.contains(&1) && signs.contains(&-1) {
        return Err("it mixes positive and negative parts".into());
    }
    let span = Span::new()
        .try_months(months.abs())?
        .try_days(days.abs())?
        .try_seconds(time.as_secs().abs())?;
    let span = span.try_microseconds(time.subsec_micros().abs())?;
    Ok(if signs.contains(&-1) { -span } else { span })
}

/// As JSON.
fn array(bytes: &[u8], column: &Type, element: &Type) -> Result<String, BoxError> {
    let mut text = String::new();
    let to_json = |raw| Ok(serde_json::to_string(&read(raw, element, &mut text)?)?);
    let elements = Vec::<Option<Raw<'_>>>::from_sql(column, bytes)?.into_iter().map(to_json);
    Ok(format!("[{}]", elements.collect::<Result<Vec<_>, BoxError>>()?.join(",")))
}
