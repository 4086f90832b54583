//! When patterns fire.

use batch_core::Scheduler;
use batch_core::prelude::*;

use crate::jobs::labelled;
use crate::support::{app_on, at};

fn next(pattern: &str, after: &str) -> String {
    Schedule::parse(pattern, "UTC").unwrap().next_after(at(after)).unwrap().to_string()
}

/// The fires that really run, as a scheduler's clock moves on by this many minutes at a time.
fn runs_between(schedule: Schedule, from: &str, to: &str, minutes: i64) -> Vec<String> {
    let (app, world) = app_on(Database::in_memory());
    let app = app.schedule::<labelled>(schedule, |fire| labelled::with(fire.to_string()));
    let mut scheduler = Scheduler::open(&app, at(from)).unwrap();
    for second in (at(from).as_second()..=at(to).as_second()).step_by(minutes as usize * 60) {
        scheduler.run_due(Timestamp::from_second(second).unwrap()).unwrap();
    }
    world.notes()
}

#[test]
fn springs_patterns_are_accepted() {
    let schedules = [
        (schedule!("0 0 2 * * ?"), "2027-01-03T02:00:00"),
        (schedule!("0 0/30 9-17 * * MON-FRI"), "2027-01-04T09:00:00"),
        (schedule!("0 15 10 ? * *"), "2027-01-03T10:15:00"),
        (schedule!("0 0/5 14 * * ?"), "2027-01-03T14:00:00"),
        (schedule!("0 0 22 ? * SUN"), "2027-01-03T22:00:00"),
        (schedule!("0 0 0 1 * ?"), "2027-02-01T00:00:00"),
        (schedule!("@daily"), "2027-01-04T00:00:00"),
    ];
    for (schedule, first) in schedules {
        let fire = schedule.next_after(at("2027-01-03T00:00:00Z")).unwrap();
        assert_eq!(fire.to_string(), format!("{first}+00:00"), "{schedule}");
    }
    assert_eq!(
        next("0 0/30 9-17 * * MON-FRI", "2027-01-04T09:00:00.5Z"),
        "2027-01-04T09:30:00+00:00"
    );
}

#[test]
fn weekdays_are_numbered_and_combined_as_in_spring() {
    let sunday = "2027-01-03T00:00:00Z";
    assert_eq!(next("0 0 9 * * 1-5", sunday), "2027-01-04T09:00:00+00:00");
    assert_eq!(next("0 0 8 1-7 * SAT", sunday), "2027-02-06T08:00:00+00:00");
    assert_eq!(next("0 0 0 ? * 5L", sunday), "2027-01-29T00:00:00+00:00");
    for pattern in ["0 0 9 * * 0", "0 0 9 * * 7", "0 9 * * 0", "0 9 * * 7"] {
        assert_eq!(next(pattern, sunday), "2027-01-03T09:00:00+00:00");
    }
}

#[test]
fn a_step_over_weekdays_counts_from_monday_in_spring_and_from_sunday_in_cron() {
    let cases = [
        ("0 0 9 * * */2", "Mon Wed Fri Sun"),
        ("0 0 9 * * 1/2", "Mon Wed Fri Sun"),
        ("0 0 9 ? * TUE,thu/3", "Tue Thu Sun Tue"),
        ("0 0 9 * * MON-FRI/2", "Mon Wed Fri Mon"),
        ("0 0 9 * * 0/2", "Tue Thu Sat Sun"),
        ("0 0 9 * * SUN/2", "Sun Sun Sun Sun"),
        ("0 0 9 * * 7/2", "Sun Sun Sun Sun"),
        ("0 0 9 * * SUN-SAT/2", "Tue Thu Sat Sun"),
        ("0 9 * * */2", "Tue Thu Sat Sun"),
    ];
    for (pattern, expected) in cases {
        let schedule = Schedule::parse(pattern, "UTC").unwrap();
        let first = schedule.next_after(at("2027-01-04T00:00:00Z"));
        let fires = std::iter::successors(first, |fire| schedule.next_after(fire.timestamp()));
        let days: Vec<_> =
            fires.take(4).map(|fire| fire.date().strftime("%a").to_string()).collect();
        assert_eq!(days.join(" "), expected, "{pattern}");
    }
}

#[test]
fn five_fields_fire_on_the_day_or_the_weekday_as_in_cron() {
    assert_eq!(next("0 8 1-7 * SAT", "2027-01-03T00:00:00Z"), "2027-01-03T08:00:00+00:00");
    assert_eq!(next("0 8 1-7 * SAT", "2027-01-07T09:00:00Z"), "2027-01-09T08:00:00+00:00");
}

#[test]
fn five_fields_need_both_if_the_day_or_the_weekday_begins_with_a_star() {
    assert_eq!(next("0 0 1-7 * */7", "2027-01-01T12:00:00Z"), "2027-01-03T00:00:00+00:00");
    assert_eq!(next("0 0 1-7 * */7", "2027-01-03T12:00:00Z"), "2027-02-07T00:00:00+00:00");
    assert_eq!(next("0 0 */2 * MON", "2027-01-01T12:00:00Z"), "2027-01-11T00:00:00+00:00");
}

#[test]
fn a_time_that_the_clock_skips_fires_once_when_the_gap_ends() {
    for catch_up in [CatchUp::All, CatchUp::Latest, CatchUp::None] {
        let schedule = schedule!("0 30 2 * * *", zone = "America/New_York").catch_up(catch_up);
        let runs =
            runs_between(schedule, "2027-03-14T00:00:00-05:00", "2027-03-14T23:00:00-04:00", 30);
        assert_eq!(runs, ["2027-03-14T03:00:00-04:00"], "{catch_up:?}");
    }
}

#[test]
fn a_time_that_the_clock_repeats_fires_once() {
    for catch_up in [CatchUp::All, CatchUp::Latest, CatchUp::None] {
        let schedule = schedule!("0 30 1 * * *", zone = "America/New_York").catch_up(catch_up);
        let runs =
            runs_between(schedule, "2027-11-07T00:00:00-04:00", "2027-11-07T23:00:00-05:00", 30);
        assert_eq!(runs, ["2027-11-07T01:30:00-04:00"], "{catch_up:?}");
    }
    let twice_a_day = schedule!("0 30 1,13 * * *", zone = "America/New_York");
    assert_eq!(
        runs_between(twice_a_day, "2027-11-07T00:00:00-04:00", "2027-11-07T23:00:00-05:00", 30)
            .len(),
        2
    );
}

#[test]
fn an_hourly_pattern_fires_25_times_on_the_long_day() {
    for catch_up in [CatchUp::All, CatchUp::Latest] {
        let schedule = schedule!("0 0 * * * *", zone = "America/New_York").catch_up(catch_up);
        let runs =
            runs_between(schedule, "2027-11-06T23:30:00-04:00", "2027-11-07T23:30:00-05:00", 30);
        assert_eq!(runs.len(), 25);
        assert_eq!(runs[1..3], ["2027-11-07T01:00:00-04:00", "2027-11-07T01:00:00-05:00"]);
    }
}

#[test]
fn a_bad_pattern_or_zone_is_refused_with_its_cause() {
    let cases = [
        ("0 30 2 *", "UTC", "it needs 5 or 6 fields, not 4"),
        ("0 0 0 * * * 2027", "UTC", "it needs 5 or 6 fields, not 7"),
        ("0 0 25 * * *", "UTC", "is not a cron pattern"),
        ("0 */0 * * * *", "UTC", "is not a cron pattern"),
        ("0 0 0 30 2 *", "UTC", "would never fire"),
        ("0 0 0 * * *", "Europe/Berlim", "there is no time zone `Europe/Berlim`"),
        ("0 0 0 * * *", "Etc/Unknown", "there is no time zone"),
    ];
    for (pattern, zone, cause) in cases {
        let error = Schedule::parse(pattern, zone).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
