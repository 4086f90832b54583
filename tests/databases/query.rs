use batch_core::database::Dialect;
use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
use serde_json::json;

use crate::{assert_mentions, test_on};

/// The table `t`, with `id` from 1 to `rows`.
fn numbered(database: &Database, rows: u32) -> Test {
    test_on(
        database,
        &format!(
            "CREATE TABLE t (id BIGINT PRIMARY KEY, done INTEGER NOT NULL DEFAULT 0); CREATE TABLE copy (id BIGINT);
             WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {rows}) INSERT INTO t (id) SELECT id FROM n"
        ),
    )
}

/// Not `pure`, so that each chunk commits by itself.
#[processor]
fn pass(id: i64) -> i64 {
    id
}

#[step(chunk = 5)]
fn mark() -> impl ChunkStep {
    read(Query::<i64>::new("SELECT id FROM t WHERE done = $1; ", ["id"]).bind(0).page_size(7))
        .process(pass::with())
        .write(SqlWriter::new("UPDATE t SET done = done + 1 WHERE id = $1"))
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Id {
    id: u8,
}

#[step(chunk = 2)]
fn copy(sql: &str, key: &str) -> impl ChunkStep {
    read(Query::<Id>::new(sql, key.split(',')).page_size(2))
        .skip(5, when!(_))
        .write(Table::new("copy"))
}

#[step]
fn copy_from_source() -> impl ChunkStep {
    read(Query::<i64>::new("SELECT id FROM t", ["id"]).named_database("source"))
        .write(Table::new("copy"))
}

#[step]
fn copy_range(range: &KeyRange) -> impl ChunkStep {
    read(
        Query::<i64>::new("SELECT id FROM t WHERE id BETWEEN :first AND :last", ["id"])
            .bind(range)
            .page_size(3),
    )
    .write(Table::new("copy"))
}

#[job]
fn copy_in_ranges() -> JobResult<Vec<Counts>> {
    execute_sql(
        "DELETE FROM t WHERE id BETWEEN 11 AND 90; CREATE UNIQUE INDEX copy_once ON copy (id)",
    )?;
    let ranges = key_ranges("t", "id", 3)?;
    let counts = partition(ranges, |range| copy_range(range))?;
    Ok(counts)
}

#[job]
fn copy_in_four() -> JobResult<Vec<Counts>> {
    let ranges = key_ranges("t", "id", 4)?;
    let counts = partition(ranges, |range| copy_range(range))?;
    Ok(counts)
}

fn copied(test: &Test) -> Vec<i64> {
    test.query("SELECT id FROM copy ORDER BY id")
}

on_both! {
    fn rows_that_the_step_updates_are_each_read_once_across_a_crash(database: &Database) {
        let mut test = numbered(database, 40);
        test.crash::<mark>(Point::Item(18));
        assert_eq!(test.run(mark::with()).status, Status::Crashed);
        assert_eq!(test.query::<u32>("SELECT sum(done) FROM t"), [15]);
        test.execute("INSERT INTO t (id) VALUES (41)");
        assert_eq!(test.run(mark::with()).completed().read, 40);
        assert_eq!(test.query::<(u32, u32)>("SELECT id, done FROM t WHERE done <> 1"), [(41, 0)], "a later row is out of bounds");
    }

    fn a_key_that_is_null_or_repeated_is_refused_until_it_is_mended(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE copy (id BIGINT); CREATE TABLE t (id BIGINT, k BIGINT);
            INSERT INTO t VALUES (1, 10), (2, 20), (3, 20), (4, 20), (5, 30), (6, NULL)");
        assert_mentions(test.run(copy::with("SELECT * FROM t", "k")).failed(), &["key (k) is NULL"]);
        test.execute("UPDATE t SET k = 40 WHERE id = 6");
        let outcome = test.run(copy::with("SELECT * FROM t", "k"));
        assert_eq!(outcome.counts.skipped, 0);
        assert_mentions(outcome.failed(), &["key (k) is not unique", "(20)"]);
        test.run(copy::with("SELECT * FROM t", "k,id")).completed();
        assert_eq!(copied(&test), [1, 2, 3, 4, 5, 6]);
    }

    fn keys_that_only_the_database_finds_equal_are_refused(database: &Database) {
        let (column, values) = match database.dialect() {
            Dialect::Sqlite => ("TEXT COLLATE NOCASE", "(1, 'a'), (2, 'b'), (3, 'B')"),
            _ => ("NUMERIC", "(1, 0.5), (2, 1.5), (3, 1.50)"),
        };
        let mut test = test_on(database, &format!("CREATE TABLE copy (id BIGINT); CREATE TABLE t (id BIGINT, k {column}); INSERT INTO t VALUES {values}"));
        assert_mentions(test.run(copy::with("SELECT * FROM t", "k")).failed(), &["not unique"]);
    }

    fn a_key_that_is_repeated_in_another_spelling_is_refused(database: &Database) {
        let number = if database.dialect() == Dialect::Sqlite { "" } else { "NUMERIC" };
        let mut test = test_on(database, &format!(
            "CREATE TABLE copy (id BIGINT); CREATE TABLE t (id BIGINT, k {number}); INSERT INTO t VALUES (1, 1), (2, 2), (3, 2.0), (4, 3)"
        ));
        assert_mentions(test.run(copy::with("SELECT id, k FROM t", "k")).failed(), &["not unique"]);
    }

    fn any_kind_of_key_resumes_after_any_row(database: &Database) {
        let test = test_on(database, "CREATE TABLE t (a TEXT, b DATE, c DOUBLE PRECISION, d BYTEA, e TIMESTAMPTZ, f BOOLEAN)");
        let connection = database.connect().unwrap();
        for n in 0..12u8 {
            let (day, instant) = (format!("2027-01-0{}", n % 4 + 1), format!("2027-01-01T00:00:00.0000{n:02}Z"));
            let row = (["é", "'", ""][usize::from(n % 3)], day, f64::from(n) * 0.1, vec![255, n], instant, n % 2 == 0);
            connection.execute("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6)", row).unwrap();
        }
        for key in ["a,b", "b,a", "c", "d", "e", "f,c"] {
            test.check_reader(|| Query::<serde_json::Value>::new("SELECT * FROM t WHERE a <> :a -- all", key.split(',')).bind(json!({"a": "x"})).page_size(3));
        }
    }

    fn a_row_that_does_not_fit_is_skipped_with_its_place_and_values(database: &Database) {
        let mut test = numbered(database, 3);
        test.execute("INSERT INTO t (id) VALUES (-1)");
        let outcome = test.run(copy::with("SELECT * FROM t", "id"));
        assert_eq!(outcome.skips[0].text(), r#"{"id":-1,"done":0}"#);
        assert_mentions(&outcome.skips[0].place, &["row 1"]);
        assert_mentions(&outcome.skips[0].error, &["`id`", "-1"]);
        assert_eq!((outcome.completed().skipped, copied(&test)), (1, vec![1, 2, 3]));
    }

    fn a_wrong_query_fails_the_step_and_an_empty_one_completes_it(database: &Database) {
        let mut test = numbered(database, 3);
        for (sql, key, part) in [
            ("SELECT * FROM nowhere", "id", "nowhere"),
            ("SELECT * FROM t", "typo", "typo"),
            ("SELECT id AS other FROM t", "other", "no column `id`"),
        ] {
            let outcome = test.run(copy::with(sql, key));
            assert_eq!(outcome.counts.skipped, 0);
            assert_mentions(outcome.failed(), &[part]);
        }
        assert_eq!(test.run(copy::with("SELECT * FROM t WHERE id < 0", "id")).completed().read, 0);
    }

    fn a_step_reads_from_another_database(database: &Database) {
        drop(numbered(database, 3000));
        let mut test = Test::new().named_database("source", database.clone());
        test.execute("CREATE TABLE copy (id BIGINT)");
        test.run(copy_from_source::with()).completed();
        assert_eq!(copied(&test), Vec::from_iter(1..=3000));
        assert!(!database.connect().unwrap().has_table("_batch_checkpoint").unwrap());
    }

    fn key_ranges_share_the_rows_evenly_however_the_keys_lie(database: &Database) {
        let mut test = numbered(database, 100);
        let counts = test.run(copy_in_ranges::with()).completed();
        assert_eq!(counts.iter().map(|counts| counts.written).collect::<Vec<_>>(), [7, 7, 6]);
        assert_eq!(copied(&test), Vec::from_iter((1..=10).chain(91..=100)));
    }

    fn a_restart_keeps_its_ranges_and_runs_only_the_one_that_failed(database: &Database) {
        let mut test = numbered(database, 40);
        test.execute("CREATE UNIQUE INDEX copy_once ON copy (id); INSERT INTO copy VALUES (25)");
        test.run(copy_in_four::with()).failed();
        test.execute("DELETE FROM copy WHERE id = 25; INSERT INTO t (id) SELECT id + 40 FROM t");
        let outcome = test.run(copy_in_four::with());
        let [third] = outcome.steps_run()[..] else { panic!("{:?}", outcome.steps_run()) };
        assert_mentions(third, &["21", "30"]);
        assert!(outcome.completed().iter().map(|counts| counts.written).eq([10; 4]));
        assert_eq!(copied(&test), Vec::from_iter(1..=40));
    }

    fn key_ranges_cover_odd_columns_or_refuse_them(database: &Database) {
        let test = test_on(database, "CREATE TABLE t (wide BIGINT, same BIGINT, holes BIGINT, text TEXT)");
        let split = |column, count| KeyRange::split(database, "t", column, count);
        assert_eq!(split("wide", 4).unwrap(), []);
        test.execute(&format!("INSERT INTO t VALUES ({}, 5, 1, '10'), ({}, 5, NULL, '9')", i64::MIN, i64::MAX));
        let halves = [KeyRange { first: i64::MIN, last: i64::MIN }, KeyRange { first: i64::MIN + 1, last: i64::MAX }];
        assert_eq!(split("wide", u32::MAX).unwrap(), halves);
        assert_eq!(split("same", 2).unwrap(), [KeyRange { first: 5, last: 5 }]);
        for (column, count, part) in [("holes", 2, "NULL"), ("text", 2, "not an integer"), ("typo", 2, "typo"), ("wide", 0, "1 or more")] {
            assert_mentions(split(column, count).unwrap_err(), &[part]);
        }
    }
}

#[test]
fn a_key_that_is_not_utf8_is_refused() {
    let mut test = test_on(
        &Database::in_memory(),
        "CREATE TABLE copy (id INT); CREATE TABLE t (id INT, k TEXT); INSERT INTO t VALUES (1, 'a'), (2, CAST(x'62e9' AS TEXT)), (3, 'c'), (4, 'd')",
    );
    assert_mentions(test.run(copy::with("SELECT * FROM t", "k")).failed(), &["`k`", "not UTF-8"]);
}
