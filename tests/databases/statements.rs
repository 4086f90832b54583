//! `SqlWriter` and `execute_sql`.

use batch_core::prelude::*;
use batch_core::testing::{Outcome, Test};

use crate::table::{nothing, pairs};
use crate::{assert_mentions, test_on};

#[step]
fn apply(sql: &str, rule: &str) -> impl ChunkStep {
    let writer = match rule {
        "must" => SqlWriter::new(sql).must_change_a_row(),
        "may" => SqlWriter::new(sql).may_change_no_row(),
        _ => SqlWriter::new(sql),
    };
    read(nothing::with()).write(writer).skip(10, when!(_))
}

/// The number of skips among the ids 1 and 2.
fn skips(test: &mut Test, sql: &str, rule: &str) -> u64 {
    test.read_from::<apply>(pairs([(1, 10), (2, 20)]));
    test.run(apply::with(sql, rule)).completed().skipped
}

const ONE_ROW: &str =
    "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT); INSERT INTO t VALUES (1, 0)";

on_both! {
    fn an_update_that_matches_no_row_is_refused_unless_allowed(database: &Database) {
        let mut test = test_on(database, ONE_ROW);
        let update = "WITH one AS (SELECT 1) UPDATE t SET n = :n WHERE id = :id";
        assert_eq!(["default", "may"].map(|rule| skips(&mut test, update, rule)), [1, 0]);
        assert_eq!(skips(&mut test, "DELETE FROM t WHERE id = :id", "default"), 0);
    }
}

#[test]
fn a_change_through_an_sqlite_view_counts_and_one_by_a_tables_trigger_does_not() {
    let mut test = test_on(&Database::in_memory(), ONE_ROW);
    test.execute(
        "CREATE VIEW v AS SELECT * FROM t;
         CREATE TRIGGER pass INSTEAD OF UPDATE ON v BEGIN UPDATE t SET n = new.n WHERE id = old.id; END;
         CREATE TABLE audit (id INT);
         CREATE TRIGGER note BEFORE INSERT ON t BEGIN INSERT INTO audit VALUES (new.id); END",
    );
    assert_eq!(skips(&mut test, "UPDATE V SET n = :n WHERE id = :id", "must"), 1);
    assert_eq!(test.query::<i64>("SELECT n FROM t"), [10]);
    assert_eq!(
        skips(&mut test, "INSERT INTO t VALUES (:id, :n) ON CONFLICT DO NOTHING", "must"),
        1
    );
}

fn family() -> Test {
    test_on(
        &Database::in_memory(),
        "CREATE TABLE parents (id INTEGER PRIMARY KEY); INSERT INTO parents VALUES (1), (2);
         CREATE TABLE children (parent INT REFERENCES parents ON DELETE CASCADE); INSERT INTO children VALUES (1), (2)",
    )
}

fn rebuild(test: &mut Test, before: &str, kept: &str) -> Outcome<()> {
    test.run(execute_sql::with(&format!(
        "{before};
         CREATE TABLE new_parents (id INTEGER PRIMARY KEY, name TEXT);
         INSERT INTO new_parents (id) SELECT id FROM parents WHERE {kept};
         DROP TABLE parents;
         ALTER TABLE new_parents RENAME TO parents;
         PRAGMA foreign_key_check;
         PRAGMA foreign_keys = ON"
    )))
}

fn children(test: &Test) -> Vec<i64> {
    test.query("SELECT parent FROM children ORDER BY 1")
}

#[test]
fn a_rebuild_with_foreign_keys_off_keeps_the_child_rows() {
    for off in [
        "PRAGMA foreign_keys=OFF",
        "-- rebuild\npragma main.FOREIGN_KEYS(0)",
        "PRAGMA legacy_alter_table = 0; PRAGMA \"foreign_keys\" = 'no'",
    ] {
        let mut test = family();
        rebuild(&mut test, off, "true").completed();
        assert_eq!(children(&test), [1, 2], "{off}");
        assert_eq!(test.query::<Option<String>>("SELECT name FROM parents"), [None, None]);
    }
}

#[test]
fn turning_foreign_keys_off_too_late_is_refused() {
    let mut test = family();
    let outcome = rebuild(&mut test, "SELECT 1; PRAGMA foreign_keys = OFF", "true");
    assert_mentions(outcome.failed(), &["ignores `PRAGMA foreign_keys = OFF`", "first statement"]);
    assert_eq!(children(&test), [1, 2]);
}

#[test]
fn turning_foreign_keys_off_for_a_later_step_is_refused() {
    for sql in ["PRAGMA foreign_keys = OFF", "PRAGMA foreign_keys = OFF; CREATE TABLE new (id INT)"]
    {
        let outcome = family().run(execute_sql::with(sql));
        assert_mentions(outcome.failed(), &["one transaction", "`PRAGMA foreign_keys = ON`"]);
    }
}

#[test]
fn a_rebuild_that_would_leave_orphans_is_refused() {
    let mut test = family();
    let outcome = rebuild(&mut test, "PRAGMA foreign_keys = OFF", "id = 1");
    assert_mentions(outcome.failed(), &["1 more rows of children"]);
    assert_eq!(test.query::<i64>("SELECT id FROM parents"), [1, 2]);
}

#[step]
fn off_then_delete(
    #[state] round: &mut u8,
    transaction: &Transaction,
) -> batch_core::Result<Repeat> {
    *round += 1;
    if *round == 1 {
        transaction.execute("PRAGMA foreign_keys = OFF", ())?;
        transaction.execute("PRAGMA foreign_keys = ON", ())?;
        return Ok(Repeat::Again);
    }
    transaction.execute("DELETE FROM parents WHERE id = 1", ())?;
    Ok(Repeat::Done(()))
}

#[test]
fn foreign_keys_are_on_again_in_the_next_transaction() {
    let mut test = family();
    test.run(off_then_delete::with()).completed();
    assert_eq!(children(&test), [2]);
}

#[step]
fn copy_twice(
    attach: &str,
    #[state] round: &mut u8,
    transaction: &Transaction,
) -> batch_core::Result<Repeat> {
    *round += 1;
    if *round == 1 {
        transaction.execute_batch(attach)?;
    }
    transaction.execute("INSERT INTO t SELECT id + $1, n FROM other.old", *round)?;
    Ok(if *round == 1 { Repeat::Again } else { Repeat::Done(()) })
}

#[test]
fn an_attached_file_may_be_read_but_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("other.db").display().to_string();
    let other = crate::prepare(
        &path.parse().unwrap(),
        "CREATE TABLE old (id INT, n INT); INSERT INTO old VALUES (10, 0)",
    );
    let attach = format!("ATTACH '{path}' AS other");
    let mut test = test_on(&Database::in_memory(), ONE_ROW);
    let archive = format!("{attach}; INSERT INTO other.old SELECT * FROM t; DELETE FROM t");
    assert_mentions(test.run(execute_sql::with(&archive)).failed(), &["attached", "other.db"]);
    assert_eq!(other.query::<i64>("SELECT id FROM old", ()).unwrap(), [10]);

    let with_scratch = format!("{attach}; ATTACH '' AS scratch; CREATE TABLE scratch.s (id)");
    test.run(copy_twice::with(&with_scratch)).completed();
    assert_eq!(test.query::<i64>("SELECT id FROM t ORDER BY 1"), [1, 11, 12]);
}

#[step]
fn in_two_rounds(
    first: &str,
    second: &str,
    #[state] is_second: &mut bool,
    transaction: &Transaction,
) -> batch_core::Result<Repeat> {
    transaction.execute_batch(if *is_second { second } else { first })?;
    Ok(if std::mem::replace(is_second, true) { Repeat::Done(()) } else { Repeat::Again })
}

#[test]
fn a_file_that_an_earlier_transaction_has_attached_is_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("other.db").display().to_string();
    let other = crate::prepare(
        &path.parse().unwrap(),
        "CREATE TABLE old (id INT); INSERT INTO old VALUES (10)",
    );
    let attach = format!("ATTACH '{path}' AS other");
    for write in ["INSERT INTO old VALUES (11)", "DELETE FROM other.old", "DROP TABLE other.old"] {
        let outcome = Test::new().run(in_two_rounds::with(&attach, write));
        assert_mentions(outcome.failed(), &["attached", "other.db"]);
        assert_eq!(other.query::<i64>("SELECT id FROM old", ()).unwrap(), [10]);
    }
}

#[step]
fn locks(
    attach: &str,
    #[state] is_second: &mut bool,
    transaction: &Transaction,
) -> batch_core::Result<Repeat> {
    if !std::mem::replace(is_second, true) {
        return transaction.execute_batch(attach).map(|()| Repeat::Again);
    }
    let state = |name: &str| transaction.sqlite(|native| native.transaction_state(Some(name)));
    assert_eq!(format!("{:?} {:?}", state("main")?, state("other")?), "Write None");
    Ok(Repeat::Done(()))
}

#[test]
fn a_transaction_begins_by_locking_its_own_file_and_no_attached_one() {
    let mut test = Test::new();
    let attach = format!("ATTACH '{}' AS other", test.path("other.db").display());
    test.run(locks::with(&attach)).completed();
}
