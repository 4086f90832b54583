//! Dates as people write them, respelled as ISO 8601 for jiff to read.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;

use super::Locale;
use crate::record::Mismatch;
use crate::record::walk::Done;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Whether jiff can be given the text as it is.
#[inline]
pub(super) fn is_iso(text: &str) -> bool {
    match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', time @ ..] => match time {
            [] => true,
            [_, _, _, b':', rest @ ..] => !rest.contains(&b' '),
            _ => false,
        },
        _ => false,
    }
}

/// A date, and the time after it if there is one, in ISO 8601.
pub(super) fn to_iso(text: &str, locale: &Locale) -> Done<String> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Mismatch::new(
            "expected a date. Make the field an `Option` if it may be empty",
        ));
    }
    if let Some(format) = &locale.date_format {
        return by_format(text, format).or_else(|error| {
            let reason = format!("expected a date like `{format}`: {error}");
            if is_iso(text) { Ok(text.to_owned()) } else { Err(Mismatch::new(reason)) }
        });
    }
    // ISO 8601's other forms: `20270102`, and years before 0.
    if text.parse::<Date>().is_ok() || text.parse::<jiff::Timestamp>().is_ok() {
        return Ok(text.to_owned());
    }
    let (date, time) = spelled(text)?;
    Ok(with_time(date, time))
}

fn by_format(text: &str, format: &str) -> Result<String, crate::BoxError> {
    let (parts, length) = BrokenDownTime::parse_prefix(format, text)?;
    let (date, rest) = (parts.to_date()?, text.get(length..).unwrap_or_default());
    if (0..100).contains(&date.year()) {
        return Err("the year has no century. `%y` reads such years".into());
    }
    if rest.starts_with(|next: char| next.is_ascii_digit()) {
        return Err("more digits follow".into());
    }
    if parts.hour().is_none() {
        return Ok(with_time(date, rest));
    }
    let offset = parts.offset().map(|_| parts.to_string("%:z")).transpose()?.unwrap_or_default();
    Ok(format!("{date}T{}{offset}{}", parts.to_time()?, rest.trim()))
}

/// The date at the start of `text`, if it can be read in one way only, and what follows it.
fn spelled(text: &str) -> Done<(Date, &str)> {
    let unknown = || {
        Mismatch::new(
            if text.len() >= 5 && text.parse::<f64>().is_ok_and(|days| days < 100_000.0) {
                "expected a date, and this looks like a spreadsheet's day number. Format the column \
             as dates and export it again"
            } else {
                "expected a date such as 2027-01-31. Name another spelling on the reader, as in \
             `.date_format(\"%d/%m/%y\")`"
            },
        )
    };
    let mut rest = text;
    let mut words = std::iter::from_fn(|| next_word(&mut rest)).filter(|word| {
        let is_ordinal = ["st", "nd", "rd", "th"].iter().any(|end| word.eq_ignore_ascii_case(end));
        !is_ordinal && position_in(&WEEKDAYS, word).is_none()
    });
    let mut word = || words.next().ok_or_else(unknown);
    let (first, second, third) = (word()?, word()?, word()?);
    let year = |word: &str| word.parse::<i16>().ok().filter(|_| word.len() == 4);
    let date = |year: i16, month: &str, day: &str| {
        let month = position_in(&MONTHS, month).or_else(|| month.parse().ok())?;
        Date::new(year, month, day.parse().ok()?).ok()
    };
    let readings = match (year(first), year(third)) {
        (Some(year), _) => (date(year, second, third), None),
        (_, Some(year)) => (date(year, second, first), date(year, first, second)),
        _ => return Err(unknown()),
    };
    match readings {
        (Some(day_first), Some(month_first)) if day_first != month_first => {
            let mark = text.chars().find(|mark| !mark.is_alphanumeric()).unwrap_or('/');
            Err(Mismatch::new(format!(
                "this could be {day_first} or {month_first}. Say which on the reader, with \
                 `.date_format(\"%d{mark}%m{mark}%Y\")` or `.date_format(\"%m{mark}%d{mark}%Y\")`"
            )))
        }
        (Some(date), _) | (_, Some(date)) => Ok((date, rest)),
        _ => Err(Mismatch::new("there is no such date")),
    }
}

/// Takes the next run of digits, or of letters.
fn next_word<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_start_matches(|mark: char| " ,./-年月".contains(mark));
    let digits = text.chars().next()?.is_ascii_digit();
    let belongs =
        |next: char| if digits { next.is_ascii_digit() } else { next.is_ascii_alphabetic() };
    let (word, after) = text.split_at(text.find(|next| !belongs(next)).unwrap_or(text.len()));
    *rest = after;
    (!word.is_empty()).then_some(word)
}

/// The place, from 1, of the name that `word` is or abbreviates.
fn position_in(names: &[&str], word: &str) -> Option<i8> {
    let starts =
        |name: &str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    (1..).zip(names).find(|(_, name)| word.len() >= 3 && starts(name)).map(|(place, _)| place)
}

fn with_time(date: Date, time: &str) -> String {
    let time = time.trim_start_matches([' ', ',', 'T', '日']);
    if time.is_empty() {
        return date.to_string();
    }
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
    match formats.iter().find_map(|format| Time::strptime(format, time).ok()) {
        Some(time) => format!("{date}T{time}"),
        None => {
            format!("{date}T{}", time.replace(" UTC", "Z").replace(" GMT", "Z").replace(' ', ""))
        }
    }
}
