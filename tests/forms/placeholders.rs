//! A placeholder that the item lacks is found before the first step, wherever its type can tell.

use serde::{Deserialize, Serialize};

use super::bodies::call;
use super::*;

#[derive(Serialize, Deserialize)]
struct Payment {
    #[serde(alias = "Betrag")]
    cents: u32,
    day: Date,
    at: Timestamp,
    note: Option<String>,
    is_final: bool,
}

/// Runs a job in which the step comes second, and expects it to be refused before the first.
macro_rules! assert_refused {
    ($step:ident) => {
        #[job]
        fn second() -> JobResult<Counts> {
            call(1)?;
            $step()
        }
        let (mut test, service) = failing_at(&[]);
        let error = test.try_run(second::with()).err().unwrap().to_string();
        let fields = r#"["cents", "day", "at", "note", "is_final"]"#;
        let expected = format!("uses `:cnets`, but the item's fields are {fields}");
        assert!(error.contains(&expected) && error.contains(stringify!($step)), "{error}");
        assert_eq!(service.passed(), [0; 0]);
    };
}

#[test]
fn the_item_of_a_file_is_checked_before_the_first_step() {
    #[step]
    fn book() -> impl ChunkStep {
        read(Csv::<Payment>::from("payments.csv"))
            .write(SqlWriter::new("INSERT INTO out VALUES (:cnets)").must_change_a_row())
            .skip(9, when!(_))
    }
    assert_refused!(book);
}

#[test]
fn the_item_of_a_query_is_checked_before_the_first_step() {
    #[step]
    fn book() -> Result<impl ChunkStep> {
        let payments = Query::<Payment>::new("SELECT * FROM payments", ["at"]);
        Ok(read(payments).write(SqlWriter::new("INSERT INTO out VALUES (:cents + :cnets)")))
    }
    assert_refused!(book);
}

#[test]
fn an_item_that_a_processor_passes_on_is_checked_before_the_first_step() {
    #[processor]
    fn finalise(payment: Payment) -> Payment {
        Payment { is_final: true, ..payment }
    }
    #[step]
    fn book() -> impl ChunkStep {
        read(Csv::<Payment>::from("payments.csv"))
            .process(finalise::with())
            .write(SqlWriter::new("INSERT INTO out VALUES (:cnets)"))
    }
    assert_refused!(book);
}

#[test]
fn a_field_that_is_renamed_or_not_read_is_not_taken_for_missing() {
    #[derive(Serialize, Deserialize)]
    struct Priced {
        #[serde(rename(deserialize = "Betrag"))]
        cents: u32,
        #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
        fee: Option<u32>,
    }
    #[processor]
    fn charge(priced: Priced) -> Priced {
        Priced { fee: Some(1), ..priced }
    }
    #[step]
    fn book(file: &Path) -> impl ChunkStep {
        read(Csv::<Priced>::from(file))
            .process(charge::with())
            .write(SqlWriter::new("INSERT INTO out SELECT :cents + :fee AS [a:b] -- :other"))
    }
    let (mut test, _) = failing_at(&[]);
    test.run(book::with(&test.file("in.csv", "Betrag\n5\n"))).completed();
    assert_eq!(stored(&test), [6]);
}

#[test]
fn an_item_that_is_only_serialized_fails_the_step_and_is_never_skipped() {
    #[derive(Serialize)]
    struct Fee {
        cents: u32,
    }
    #[processor]
    fn charge(cents: u32) -> Fee {
        Fee { cents }
    }
    #[step]
    fn book() -> impl ChunkStep {
        read(one_to_ten::with())
            .process(charge::with())
            .write(SqlWriter::new("INSERT INTO out VALUES (:cnets)"))
            .skip(100, when!(_))
    }
    let error = failing_at(&[]).0.run(book::with()).failed();
    assert!(error.contains("the statement uses `:cnets`"), "{error}");
}
