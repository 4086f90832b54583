//! Reads a cron pattern and the name of a time zone.
//!
//! `batch-core/src/cron/pattern.rs` is a symbolic link to this file, so that the compiler and the
//! program cannot disagree about a schedule. A crate of macros can export no function, and
//! `cargo package` turns the link into a copy.

use croner::parser::{CronParser, FixedTimeRule, Year};

/// Reads Spring's six fields, or the usual five.
pub fn cron(pattern: &str) -> Result<croner::Cron, String> {
    let fields = pattern.split_whitespace().count();
    let invalid = |reason: &dyn std::fmt::Display| {
        format!(
            "`{pattern}` is not a cron pattern: {}. Write second, minute, hour, day, month and weekday, \
             as in `0 30 2 * * MON-FRI`, or leave out the second",
            reason.to_string().trim_end_matches('.')
        )
    };
    if !matches!(fields, 5 | 6) && !pattern.trim_start().starts_with('@') {
        return Err(invalid(&format_args!("it needs 5 or 6 fields, not {fields}")));
    }
    // Given both a day and a weekday, Spring fires when both match. Cron fires when either does,
    // unless one of the two begins with a star.
    let begins_with_star = |index| {
        pattern.split_whitespace().nth(index).is_some_and(|field: &str| field.starts_with('*'))
    };
    let needs_both = fields == 6 || begins_with_star(2) || begins_with_star(4);
    let parser = CronParser::builder()
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .dom_and_dow(needs_both)
        // So that `0 30 2,14 * * *` neither loses nor repeats a fire when the clocks change.
        .fixed_time_rule(FixedTimeRule::NoWildcard);
    let cron =
        parser.build().parse(&with_springs_week(pattern)).map_err(|error| invalid(&error))?;
    match cron.find_next_occurrence(&jiff::civil::date(2000, 1, 1).at(0, 0, 0, 0), true) {
        Ok(_) => Ok(cron),
        Err(_) => Err(format!(
            "`{pattern}` would never fire, as no date matches it. Check its day and month"
        )),
    }
}

/// Spells out the range of each step over weekdays, since Spring's week runs from Monday to Sunday
/// and cron's from Sunday to Saturday.
fn with_springs_week(pattern: &str) -> String {
    let fields: Vec<_> = pattern.split_whitespace().collect();
    let [others @ .., weekdays] = fields.as_slice() else { return pattern.to_owned() };
    let spell_out = |part: &str| match part.split_once('/').filter(|_| fields.len() == 6) {
        Some(("*", step)) => format!("1-7/{step}"),
        // There Sunday is 7, so a step from it has nowhere to go.
        Some((first, step)) if first.eq_ignore_ascii_case("sun") || first == "7" => {
            format!("0-0/{step}")
        }
        Some((first, step)) if !first.contains('-') => format!("{first}-7/{step}"),
        _ => part.to_owned(),
    };
    let weekdays = weekdays.split(',').map(spell_out).collect::<Vec<_>>().join(",");
    [others, &[&weekdays]].concat().join(" ")
}

pub fn zone(name: &str) -> Result<jiff::tz::TimeZone, String> {
    let known = jiff::tz::TimeZone::get(name).ok().filter(|zone| zone.iana_name().is_some());
    known.ok_or_else(|| {
        format!(
            "there is no time zone `{name}`. Write an IANA name, such as `Europe/Berlin` or `UTC`"
        )
    })
}
