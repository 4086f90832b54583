use std::collections::{BTreeMap, HashMap};

use batch_core::database::Dialect;
use batch_core::prelude::*;
use batch_core::testing::{Outcome, Point, Test};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{assert_mentions, test_on};

/// Stands where `Test::read_from` puts a list.
#[reader]
pub fn nothing() -> Vec<Value> {
    Vec::new()
}

#[step(chunk = 100)]
fn load(table: &str, mode: &str, limit: u64) -> impl ChunkStep {
    let table = match mode {
        "upsert" => Table::new(table).upsert(["id"]),
        "ignore" => Table::new(table).ignore_duplicates(),
        "parents first" => Table::new(table).parents_come_first(),
        _ => Table::new(table),
    };
    read(nothing::with()).write(table).skip(limit, when!(_))
}

pub fn run(
    test: &mut Test,
    table: &str,
    mode: &str,
    items: impl IntoIterator<Item = Value>,
) -> Outcome<Counts> {
    test.read_from::<load>(items);
    test.run(load::with(table, mode, 10_000))
}

pub fn pairs(pairs: impl IntoIterator<Item = (i64, i64)>) -> Vec<Value> {
    pairs.into_iter().map(|(id, n)| json!({"id": id, "n": n})).collect()
}

/// Each kind of table takes another path through the writer. All refuse a repeated id, and an `n` of 0.
fn kinds_of_table(dialect: Dialect) -> Vec<&'static str> {
    let mut kinds = vec![
        "CREATE TABLE {t} (id INTEGER PRIMARY KEY, n BIGINT CHECK (n > 0))",
        "CREATE TABLE {t} (id BIGINT UNIQUE, n BIGINT REFERENCES parents)",
        "CREATE TABLE {t} (id BIGINT UNIQUE, n BIGINT REFERENCES parents DEFERRABLE INITIALLY DEFERRED)",
    ];
    kinds.extend(match dialect {
        Dialect::Sqlite => vec![
            "CREATE TABLE {t} (id INT PRIMARY KEY, n INT CHECK (n > 0)) STRICT, WITHOUT ROWID",
            "CREATE TABLE {t} (id INTEGER PRIMARY KEY AUTOINCREMENT, n INT CHECK (n > 0))",
            "CREATE TABLE {t} (id INT UNIQUE, n INT);
             CREATE TRIGGER {t}_check AFTER INSERT ON {t} WHEN new.n = 0 BEGIN SELECT RAISE(FAIL, 'zero'); END",
        ],
        _ => vec![
            "CREATE TABLE {t} (id BIGINT UNIQUE DEFERRABLE INITIALLY DEFERRED, n NUMERIC CHECK (n > 0))",
            "CREATE TABLE {t} (id BIGINT, n BIGINT CHECK (n > 0)); CREATE TABLE {t}_seen (id BIGINT UNIQUE);
             CREATE FUNCTION {t}_note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO {t}_seen VALUES (new.id); RETURN new; END';
             CREATE TRIGGER note AFTER INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION {t}_note()",
            "CREATE TABLE {t}_under (id BIGINT UNIQUE, n BIGINT);
             CREATE VIEW {t} AS SELECT * FROM {t}_under WHERE n > 0 WITH CHECK OPTION",
            "CREATE TABLE {t} (id BIGINT UNIQUE, n BIGINT CHECK (n > 0)) PARTITION BY RANGE (id);
             CREATE TABLE {t}_low PARTITION OF {t} FOR VALUES FROM (0) TO (300); CREATE TABLE {t}_high PARTITION OF {t} DEFAULT",
        ],
    });
    kinds
}

#[derive(Clone, Serialize)]
struct Sparse {
    id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    n: Option<i64>,
}

#[step]
fn load_sparse() -> impl ChunkStep {
    read(sparse::with()).write(Table::new("t"))
}

#[reader]
fn sparse() -> impl Iterator<Item = Sparse> {
    (0..900).map(|id| Sparse { id, n: (id % 400 != 7).then_some(id) })
}

#[reader]
fn maps() -> impl Iterator<Item = HashMap<&'static str, i64>> {
    (0..600).map(|id| HashMap::from([("id", id), ("n", -id)]))
}

#[step]
fn load_maps() -> impl ChunkStep {
    read(maps::with()).write(Table::new("t"))
}

#[step(chunk = 3)]
fn credit() -> impl ChunkStep {
    let sql = "UPDATE accounts SET cents = cents + :n WHERE id = :id";
    read(nothing::with())
        .write(SqlWriter::new(sql).must_change_a_row())
        .skip(2, when!(RecordError::Refused(_)))
}

on_both! {
    fn exactly_the_refused_rows_are_skipped(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE parents (id BIGINT PRIMARY KEY); INSERT INTO parents VALUES (1), (2), (3)");
        let mut random = fastrand::Rng::with_seed(7);
        for (number, kind) in kinds_of_table(database.dialect()).into_iter().enumerate() {
            let table = format!("t{number}");
            test.execute(&kind.replace("{t}", &table));
            let (mut items, mut kept) = (Vec::new(), BTreeMap::new());
            for index in 0..1500 {
                // Faults at both ends, side by side, and scattered.
                let fault = if [0, 1, 1499].contains(&index) { 0 } else { random.u32(0..500) };
                let id = if fault == 1 { random.i64(0..index) } else { index };
                let n = if fault == 0 { 0 } else { random.i64(1..=3) };
                items.push(if fault == 2 { json!({"id": id, "n": "x"}) } else { json!({"id": id, "n": n}) });
                if n > 0 && fault != 2 {
                    kept.entry(id).or_insert(n);
                }
            }
            let counts = run(&mut test, &table, "insert", items).completed();
            let rows = test.query::<(i64, i64)>(&format!("SELECT id, n FROM {table} ORDER BY id"));
            assert_eq!((counts.written, counts.skipped), (kept.len() as u64, 1500 - kept.len() as u64), "{kind}");
            assert_eq!(rows, Vec::from_iter(kept), "{kind}");
        }
    }

    fn the_last_upsert_wins_and_the_first_of_ignored_duplicates(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT CHECK (n >= 0), other TEXT DEFAULT 'kept')");
        let items = || pairs((0..700).map(|index| (index % 300, if index == 650 { -1 } else { index })));
        assert_eq!(run(&mut test, "t", "ignore", items()).completed().skipped, 1);
        assert_eq!(test.query::<i64>("SELECT n FROM t ORDER BY id"), Vec::from_iter(0..300));
        assert_eq!(run(&mut test, "t", "upsert", items()).completed().skipped, 1);
        let last = (0..300).map(|id| if id < 100 && id != 50 { id + 600 } else { id + 300 });
        assert_eq!(test.query::<i64>("SELECT n FROM t WHERE other = 'kept' ORDER BY id"), Vec::from_iter(last));
    }

    fn a_wrong_table_fails_the_step_and_skips_nothing(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE narrow (id BIGINT); CREATE TABLE keyless (id BIGINT, n BIGINT)");
        for (table, mode, part) in [
            ("nowhere", "insert", "no table \"nowhere\""),
            ("narrow", "insert", "no column `n`"),
            ("keyless", "upsert", "ON CONFLICT"),
        ] {
            let outcome = run(&mut test, table, mode, pairs([(1, 1), (2, 2)]));
            assert_eq!(outcome.counts.skipped, 0);
            assert_mentions(outcome.failed(), &[part]);
        }
    }

    fn a_refusal_keeps_the_chunks_before_it_and_the_restart_goes_on(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT); INSERT INTO t VALUES (250, 0)");
        test.read_from::<load>(pairs((0..400).map(|id| (id, 1))));
        assert_mentions(test.run(load::with("t", "insert", 0)).failed(), &["251"]);
        assert_eq!(test.query::<u32>("SELECT sum(n) FROM t"), [200]);
        test.execute("DELETE FROM t WHERE n = 0");
        assert_eq!(test.run(load::with("t", "insert", 0)).completed().written, 400);
    }

    fn a_table_with_no_key_gets_each_row_once_whenever_the_step_dies(database: &Database) {
        let mut test = test_on(database, "");
        for (number, point) in [Point::AfterWrite(2), Point::BeforeCommit(2), Point::AfterCommit(1), Point::Item(250)].into_iter().enumerate() {
            let table = format!("t{number}");
            test.execute(&format!("CREATE TABLE {table} (id BIGINT, n BIGINT)"));
            test.crash::<load>(point);
            let items = || pairs((0..350).map(|id| (id, 1)));
            let crashed = run(&mut test, &table, "insert", items()).execution;
            assert_eq!(crashed.status, Status::Crashed, "{:?}", crashed.error);
            run(&mut test, &table, "insert", items()).completed();
            assert_eq!(test.query::<i64>(&format!("SELECT id FROM {table} ORDER BY id")), Vec::from_iter(0..350));
        }
    }

    fn names_stay_names(database: &Database) {
        let mut test = test_on(database, r#"CREATE TABLE "a ""b""; $1" ("select" TEXT, ":n ""?" TEXT)"#);
        let schema = if database.dialect() == Dialect::Sqlite { "main" } else { "public" };
        for (table, mode) in [(r#"a "b"; $1"#.to_owned(), "ignore"), (format!(r#"{schema}.a "b"; $1"#), "insert")] {
            run(&mut test, &table, mode, [json!({"select": "'); --", ":n \"?": "$1"})]).completed();
        }
        assert_eq!(test.query::<Vec<String>>(r#"SELECT * FROM "a ""b""; $1""#), [["'); --", "$1"]; 2]);
    }

    fn a_field_that_is_left_out_takes_the_columns_default(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE t (id BIGINT, n BIGINT DEFAULT -1)");
        assert_eq!(test.run(load_sparse::with()).completed().written, 900);
        assert_eq!(test.query::<(i64, i64)>("SELECT * FROM t WHERE n <> id ORDER BY id"), [(7, -1), (407, -1), (807, -1)]);
    }

    fn maps_in_any_order_and_lists_find_their_columns(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE t (id BIGINT, n BIGINT)");
        test.run(load_maps::with()).completed();
        run(&mut test, "t", "insert", [json!([600, -600])]).completed();
        assert_eq!(test.query::<(i64, i64)>("SELECT * FROM t ORDER BY id"), Vec::from_iter((0..=600).map(|id| (id, -id))));
    }

    fn a_constraint_that_fails_at_the_commit_fails_the_step_and_keeps_earlier_chunks(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT REFERENCES t DEFERRABLE INITIALLY DEFERRED)");
        // Each row's parent is the next one or itself, but that of row 250 is missing.
        let outcome = run(&mut test, "t", "insert", pairs((0..300).map(|id| (id, if id == 250 { -1 } else { id | 1 }))));
        assert_eq!((outcome.counts.written, outcome.counts.skipped), (200, 0));
        assert_eq!(test.query::<u32>("SELECT count(*) FROM t"), [200]);
        assert_mentions(outcome.failed().to_lowercase(), &["foreign key"]);
    }

    fn a_statement_takes_effect_once_for_each_item(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE accounts (id BIGINT, cents BIGINT CHECK (cents >= 0)); INSERT INTO accounts VALUES (1, 0)");
        test.read_from::<credit>(pairs([(1, 1), (1, -5), (1, 10), (1, 100), (1, 1000), (2, 7), (1, 10_000)]));
        test.crash::<credit>(Point::BeforeCommit(2));
        assert_eq!(test.run(credit::with()).status, Status::Crashed);
        let outcome = test.run(credit::with());
        assert_mentions(&outcome.skips[1].error, &["changed no row"]);
        assert_eq!(outcome.completed().skipped, 2);
        assert_eq!(test.query::<i64>("SELECT cents FROM accounts"), [11_111]);
    }
}

#[test]
fn an_sqlite_tables_own_conflict_rule_holds() {
    let mut test = test_on(
        &Database::in_memory(),
        "CREATE TABLE T (ID INT UNIQUE ON CONFLICT REPLACE, N INT)",
    );
    assert_eq!(
        run(&mut test, "t", "insert", pairs((0..600).map(|n| (1, n)))).completed().skipped,
        0
    );
    assert_eq!(test.query::<i64>("SELECT n FROM t"), [599]);
}

#[test]
fn a_rule_that_rolls_everything_back_fails_the_step_with_its_checkpoint_right() {
    let mut test = test_on(
        &Database::in_memory(),
        "CREATE TABLE t (id INT UNIQUE ON CONFLICT ROLLBACK, n INT)",
    );
    let outcome = run(&mut test, "t", "insert", pairs((0..400).map(|n| (n % 250, n))));
    assert_eq!(
        (outcome.counts.written, test.query::<u64>("SELECT count(*) FROM t")[0]),
        (200, 200)
    );
    assert_mentions(outcome.failed(), &["UNIQUE"]);
}
