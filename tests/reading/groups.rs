use batch_core::connectors::{ControlCount, FileCheckpoint};
use batch_core::item::Reader;
use batch_core::prelude::*;

use crate::support::*;

/// One record for each word.
fn numbers(words: &str) -> Csv<u32> {
    Csv::from(file("in.csv", words.replace(' ', "\n"))).no_header()
}

fn by_tens(words: &str) -> impl Reader<Item = Vec<u32>, Checkpoint = FileCheckpoint> + use<> {
    numbers(words).group_by(|number| number / 10)
}

/// A group runs from 0 to 9.
fn bracketed(words: &str) -> impl Reader<Item = Vec<u32>> + use<> {
    numbers(words).group_between(|number| *number == 0, |number| *number == 9)
}

/// 0 is the header, and 100 + n the trailer of n details.
fn counted(words: &str) -> ControlCount<Csv<u32>, impl FnMut(u32) -> Control<u32> + use<>> {
    numbers(words).control_count(|number| match number {
        0 => Control::Header,
        100.. => Control::Trailer(u64::from(number) - 100),
        _ => Control::Detail(number),
    })
}

#[test]
fn consecutive_records_with_one_key_are_one_item() {
    assert_eq!(all(by_tens("11 12 21 13")).clean(), [vec![11, 12], vec![21], vec![13]]);
    assert!(all(by_tens("")).clean().is_empty());
    check_restarts(|| by_tens("11 12 21 x 22 31 41 42"));
}

#[test]
fn a_bad_record_spoils_every_group_that_it_could_belong_to() {
    assert_eq!(
        all(by_tens("11 21 x 22 31")).one_bad(&["line 2:", "line 3", "\"x\""]),
        [[11], [31]]
    );
    assert_eq!(all(by_tens("11 21 x 31 32 41")).one_bad(&["line 3"]), [[11], [41]]);
    assert_eq!(all(by_tens("x 11 21")).one_bad(&["line 1"]), [[21]]);
    assert_eq!(all(by_tens("11 21 x")).one_bad(&["line 3"]), [[11]]);
}

#[test]
fn a_failure_yields_no_part_of_a_group() {
    assert_eq!(all(by_tens("11 21 \"22")).fails(&["quote"]), [[11]]);
    let large = numbers("11 12 21 22 23").group_by(|number| number / 10).max_records(2);
    assert_eq!(all(large).fails(&["line 5", "max_records"]), [[11, 12]]);
}

#[test]
fn the_record_read_ahead_may_be_mended() {
    let checkpoint = after(by_tens("11 21 22"), 1);
    assert_eq!(from(by_tens("11 23 22"), checkpoint).clean(), [[23, 22]]);
}

#[test]
fn a_group_between_two_records_needs_both() {
    assert_eq!(all(bracketed("0 1 9 0 9")).clean(), [vec![0, 1, 9], vec![0, 9]]);
    for (words, cause) in [
        ("0 1 0 2 9", "closing"),
        ("0 2 9 0 1", "closing"),
        ("1 9 0 2 9", "opening"),
        ("x 1 9 0 2 9", "\"x\""),
        ("0 1 x 0 2 9", "\"x\""),
    ] {
        assert_eq!(all(bracketed(words)).one_bad(&[cause]), [[0, 2, 9]], "{words}");
        check_restarts(|| bracketed(words));
    }
}

#[test]
fn a_control_count_covers_good_and_bad_details() {
    assert_eq!(all(counted("0 1 x 3 103 0 100")).one_bad(&["line 3"]), [1, 3]);
    assert_eq!(all(counted("1 101 2 101").without_header()).clean(), [1, 2]);
    check_restarts(|| counted("0 1 x 3 103 0 4 101"));
}

#[test]
fn a_wrong_frame_fails_the_step() {
    all(counted("0 1 2 103")).fails(&["line 4", "counts 3", "there are 2"]);
    all(counted("0 1 2")).fails(&["in.csv", "no trailer"]);
    all(counted("")).fails(&["no trailer"]);
    all(counted("1 101")).fails(&["line 1", "header is missing"]);
    all(counted("x 1 101")).fails(&["line 1", "expected a header"]);
    all(counted("0 100 1")).fails(&["line 3", "follows the trailer"]);
    all(counted("0 1 0 100")).fails(&["line 3", "before the trailer"]);
}
