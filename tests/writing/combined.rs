//! Several writers in one step.

use std::sync::{Arc, Mutex};

use batch_core::item::Writer;
use batch_core::item::recovery::{Idempotent, Irreversible, OneByOne, Recovery, RollsBack};
use batch_core::prelude::*;
use batch_core::testing::Test;

use crate::support::{Row, files, rows, text};

const TABLE: &str = "CREATE TABLE IF NOT EXISTS words (id BIGINT, text TEXT UNIQUE)";

#[test]
fn a_table_and_a_file_hold_the_same_after_any_crash() {
    let make = |test: &Test| {
        test.execute(TABLE);
        let (even, odd) =
            (CsvWriter::to(test.path("even.csv")), JsonArrayWriter::to(test.path("odd.json")));
        (Table::new("words"), route(|row: &Row| row.id.is_multiple_of(2), even, odd))
    };
    Test::new().check_writer(&rows(["a", "b", "c"]), make, |test| {
        assert_eq!(text(test.path("even.csv")), "id,text\n2,b\n");
        (test.query::<Row>("SELECT * FROM words"), files(test.path("")))
    });
}

#[test]
fn an_item_that_one_writer_refuses_is_in_neither() {
    let mut test = Test::new();
    test.execute(TABLE);
    let outcome = write_all!(test, rows(["a", "a", "c", "d\n", "e"]), Row, "a.txt", |path| {
        let parts = CsvWriter::to(path.with_file_name("b.csv")).no_header().roll_over(2);
        (parts, Table::new("words"), LinesWriter::to(path))
    });
    assert_eq!(outcome.completed().skipped, 2);
    assert_eq!(test.query::<String>("SELECT text FROM words ORDER BY id"), ["a", "c", "e"]);
    let written: Vec<_> = files(test.path("")).into_values().collect();
    assert_eq!(written, ["1 a\n3 c\n5 e\n", "1,a\n3,c\n", "5,e\n"].map(str::as_bytes));
}

#[test]
fn a_route_skips_just_the_item_at_fault() {
    let mut test = Test::new();
    let outcome = write_all!(test, rows(["a", "b\n", "c", "d", "e\n", "f"]), Row, "low", |path| {
        route(
            |row: &Row| row.id < 4,
            LinesWriter::to(path),
            LinesWriter::to(path.with_file_name("high")),
        )
    });
    assert_eq!(outcome.completed().written, 4);
    assert_eq!(
        (text(test.path("low")), text(test.path("high"))),
        ("1 a\n3 c\n".into(), "4 d\n6 f\n".into())
    );
}

#[test]
fn two_writers_of_one_path_are_refused() {
    let mut test = Test::new();
    let outcome =
        write_all!(test, [1], i32, "a", |path| (LinesWriter::to(path), JsonLinesWriter::to(path)));
    assert!(outcome.failed().contains("two writers of this step have this path"));
}

type Outbox = Arc<Mutex<Vec<u32>>>;

#[writer]
fn mail(row: &Row, #[resource] outbox: &Outbox) {
    outbox.lock().unwrap().push(row.id);
}

#[test]
fn what_cannot_be_taken_back_is_done_last() {
    let outbox = Outbox::default();
    let mut test = Test::new().resource(outbox.clone());
    write_all!(test, rows(["a", "b\n", "c"]), Row, "a", |path| (
        mail::with(),
        LinesWriter::to(path)
    ))
    .completed();
    assert_eq!(*outbox.lock().unwrap(), [1, 3]);
    assert_eq!(text(test.path("a")), "1 a\n3 c\n");
}

#[test]
fn the_whole_recovers_as_its_weakest_writer() {
    #[writer(idempotent)]
    fn put(_rows: &[Row]) {}

    #[writer]
    fn post(_rows: &[Row]) {}

    fn is<R: Recovery + 'static, W: Writer<Row, Recovery: 'static>>(_: W) -> bool {
        std::any::TypeId::of::<W::Recovery>() == std::any::TypeId::of::<R>()
    }
    let file = || LinesWriter::to("unused");
    assert!(is::<RollsBack, _>((file(), file(), file(), file())));
    assert!(is::<Idempotent, _>((file(), put::with())));
    assert!(is::<OneByOne, _>((put::with(), file(), mail::with())));
    assert!(is::<OneByOne, _>(route(|_: &Row| true, mail::with(), mail::with())));
    assert!(is::<Irreversible, _>((mail::with(), mail::with())));
    assert!(is::<Irreversible, _>((post::with(), file())));
}
