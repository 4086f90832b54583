use std::fmt::Debug;

use batch_core::jiff::civil::{DateTime, date};
use batch_core::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::support::*;

#[derive(Debug, Deserialize)]
struct One<T> {
    value: T,
}

fn reader<T: DeserializeOwned + Send + 'static>(text: &str) -> Csv<One<T>> {
    Csv::from(file("in.csv", format!("n;value\n1;{text}\n")))
}

#[track_caller]
fn only<T: DeserializeOwned + Debug + Send + 'static>(reader: Csv<One<T>>) -> T {
    all(reader).clean().remove(0).value
}

#[track_caller]
fn assert_reads<T: DeserializeOwned + Debug + PartialEq + Send + 'static>(
    texts: &[&str],
    value: T,
) {
    for text in texts {
        assert_eq!(only::<T>(reader(text)), value, "{text:?}");
    }
}

#[track_caller]
fn assert_refuses<T: DeserializeOwned + Debug + Send + 'static>(texts: &[&str], word: &str) {
    for text in texts {
        all(reader::<T>(text)).one_bad(&["line 2", "`value`", text, word]);
    }
}

#[test]
fn numbers_with_one_meaning_are_read() {
    assert_reads(
        &["1234567", " 1234567 ", "+001234567", "1,234,567", "1 234 567", "1'234'567.00"],
        1_234_567,
    );
    assert_reads(&["-12", "12-", "−12", "-12.0"], -12);
    assert_reads(&["18446744073709551615"], u64::MAX);
    assert_reads(&["-9223372036854775808"], i64::MIN);
    assert_reads(&["1234.5", "1,234.5", "1.2345E3", " 1234.50"], 1234.5);
    assert_reads(&["", "  "], None::<u8>);
}

#[test]
fn other_numbers_name_the_cause() {
    assert_refuses::<i64>(&["1,234", "1.000"], "decimal_comma");
    assert_refuses::<f64>(&["1,234", "12,5", "1.234,5"], "decimal_comma");
    assert_refuses::<Decimal>(&["1,234", "12,5"], "decimal_comma");
    assert_refuses::<i64>(&["3.9", "1.2E+11"], "whole number");
    assert_refuses::<f64>(&["12abc", "1 2", "1,23,4", "$5", "-", "."], "expected a number");
    assert_refuses::<Decimal>(&["1_000"], "expected a number");
    assert_refuses::<f64>(&["1e999"], "too large");
    assert_refuses::<u8>(&["256", "-1"], "u8");
}

#[test]
fn an_option_settles_the_decimal_mark() {
    assert_eq!(only::<f64>(reader("1.234").decimal_comma()), 1234.0);
    assert_eq!(only::<f64>(reader("1,234").decimal_comma()), 1.234);
    assert_eq!(only::<i64>(reader("1,234").decimal_point()), 1234);
    assert_eq!(only::<Decimal>(reader("1.234,50").decimal_comma()).to_string(), "1234.50");
    all(reader::<f64>("1.5").decimal_comma()).one_bad(&["`,` marks the decimals"]);
}

#[test]
fn decimals_are_exact_or_refused() {
    for text in ["0.10", "-12345678901234567890.12345678"] {
        assert_eq!(only::<Decimal>(reader(text)).to_string(), text);
    }
    assert_refuses::<Decimal>(&["0.12345678901234567890123456789012"], "more digits");
}

#[test]
fn dates_with_one_meaning_are_read() {
    let spellings = [
        "2027-01-31",
        " 2027-1-31 ",
        "2027/01/31",
        "20270131",
        "31/01/2027",
        "1/31/2027",
        "31.01.2027",
        "31 Jan 2027",
        "31-JAN-2027",
        "Sunday, January 31st, 2027",
        "2027年1月31日",
        "2027-01-31 00:00:00",
    ];
    assert_reads(&spellings, date(2027, 1, 31));
    assert_reads(&["04/04/2027"], Some(date(2027, 4, 4)));
    let evening: DateTime = date(2027, 1, 31).at(21, 5, 0, 0);
    assert_reads(
        &["2027-01-31 21:05", "31/01/2027 21:05:00", "1/31/2027 9:05 PM", "2027-01-31 09:05:00 pm"],
        evening,
    );
    let instant: Timestamp = "2027-01-31T21:05:00Z".parse().unwrap();
    assert_reads(
        &["2027-01-31 22:05:00+01", "2027-01-31 22:05:00 +0100", "Sun, 31 Jan 2027 21:05:00 GMT"],
        instant,
    );
}

#[test]
fn other_dates_name_the_cause() {
    assert_refuses::<Date>(&["03/04/2027", "3.4.2027", "31/01/27", "soon"], "date_format");
    assert_refuses::<Date>(&["46250"], "spreadsheet");
    assert_refuses::<Date>(&["31/02/2027"], "no such date");
    assert_refuses::<Timestamp>(&["2027-01-31 21:05:00"], "offset");
}

#[test]
fn a_format_settles_the_order() {
    let day_first = |text| reader(text).date_format("%d/%m/%Y");
    assert_eq!(only::<DateTime>(day_first("03/04/2027")), date(2027, 4, 3).at(0, 0, 0, 0));
    assert_eq!(only::<DateTime>(day_first("03/04/2027 9:30")), date(2027, 4, 3).at(9, 30, 0, 0));
    assert_eq!(only::<DateTime>(day_first("2027-04-03")), date(2027, 4, 3).at(0, 0, 0, 0));
    all(day_first("04/13/2027")).one_bad(&["%d/%m/%Y"]);
    all(day_first("03/04/27")).one_bad(&["century"]);
    all(reader::<Date>("03/04/2027").date_format("%d/%m/%y")).one_bad(&["more digits"]);
    let instant = only::<Timestamp>(reader("0304271030+0100").date_format("%d%m%y%H%M%z"));
    assert_eq!(instant.to_string(), "2027-04-03T09:30:00Z");
    assert_eq!(only::<String>(reader("03/04/2027").date_format("%d/%m/%Y")), "03/04/2027");
}

#[test]
fn truth_values_and_keywords_ignore_case() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Grade {
        A,
    }
    assert_reads(&["true", "TRUE", " Yes", "1"], true);
    assert_reads(&["False", "n", "0"], false);
    assert_refuses::<bool>(&["maybe"], "true or false");
    assert_reads(&["A", " a "], Grade::A);
    assert_refuses::<Grade>(&["A+"], "expected `A`");
}
