//! A row is skipped for its own fault, and never for the set-up's or for its place in the input.

use batch_core::Launch;
use batch_core::database::Dialect;
use batch_core::prelude::*;
use batch_core::testing::Outcome;
use batch_tests::postgres::TestDatabase;
use serde_json::{Value, json};

use crate::table::{nothing, pairs, run};
use crate::{assert_mentions, test_on};

#[track_caller]
fn fails_with_no_skip(outcome: Outcome<Counts>, parts: &[&str]) {
    assert_eq!(outcome.counts.skipped, 0, "{:?}", outcome.skips.first());
    assert_mentions(outcome.failed(), parts);
}

/// Rows of an id and its parent's, where 0 stands for none.
fn tree(rows: impl IntoIterator<Item = (i64, i64)>) -> Vec<Value> {
    rows.into_iter().map(|(id, n)| json!({"id": id, "n": (n != 0).then_some(n)})).collect()
}

const TREE: &str = "(id BIGINT PRIMARY KEY CHECK (id <> 13), n BIGINT REFERENCES {t})";

fn create_tree(test: &batch_core::testing::Test, table: &str) {
    test.execute(&format!("CREATE TABLE {table} {}", TREE.replace("{t}", table)));
}

#[writer]
fn create_scratch(_: &[Value], transaction: &Transaction) -> batch_core::Result<()> {
    transaction.execute_batch("CREATE TEMP TABLE IF NOT EXISTS scratch (id BIGINT, n BIGINT)")
}

#[step]
fn fill_scratch() -> impl ChunkStep {
    read(nothing::with()).write((create_scratch::with(), Table::new("scratch")))
}

#[step(chunk = 40)]
fn copy_numbers() -> impl ChunkStep {
    read(Query::<(i64, i64)>::new("SELECT id, n FROM source", ["id"]))
        .skip(Limit::UNLIMITED, when!(_))
        .write(SqlWriter::new("INSERT INTO t (id, n) VALUES ($1, $2)"))
        .skip(Limit::UNLIMITED, when!(_))
}

#[job]
fn copy_all() -> JobResult<Counts> {
    let counts = copy_numbers()?;
    Ok(counts)
}

/// With 150 rows in `source`, whose `n` is this text.
fn copying(database: &Database, n: &str, more_columns: &str) -> App {
    crate::prepare(
        database,
        &format!(
            "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT {more_columns}); CREATE TABLE source (id BIGINT, n TEXT);
             WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 150) INSERT INTO source SELECT id, '{n}' FROM n"
        ),
    );
    App::new().job::<copy_all>().repository(database.clone()).database(database.clone())
}

on_both! {
    fn a_writer_that_refuses_every_record_fails_the_step_until_it_is_mended_and_rerun(database: &Database) {
        let app = copying(database, "7", ", owner TEXT NOT NULL");
        let error = app.launch(copy_all::with()).unwrap_err();
        assert_mentions(error, &["writer refused all 150", "`Repository::skips`", r#"`Launch::restart(1).rerun("copy-numbers")`"#]);
        let connection = crate::prepare(database, "ALTER TABLE t DROP COLUMN owner");
        app.launch(copy_all::with()).unwrap_err();
        app.launch(Launch::restart(2).rerun("copy-numbers")).unwrap();
        assert_eq!(connection.query_one::<u32>("SELECT count(*) FROM t", ()).unwrap(), 150);

        let again = app.launch(copy_all::with()).unwrap().result;
        assert_eq!((again.written, again.skipped), (0, 150), "duplicates are no mistake");
    }

    fn a_reader_that_refuses_every_record_fails_the_step_until_that_is_accepted(database: &Database) {
        let app = copying(database, "seven", "");
        assert_mentions(app.launch(copy_all::with()).unwrap_err(), &["reader refused all 150"]);
        app.launch(Launch::restart(1).accept_changes()).unwrap();
    }

    fn a_not_null_column_that_no_item_has_fails_the_step(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT, owner TEXT NOT NULL)");
        for mode in ["insert", "upsert", "ignore"] {
            fails_with_no_skip(run(&mut test, "t", mode, pairs([(1, 1), (2, 2)])), &["`owner`", "NOT NULL", "default"]);
        }
    }

    fn an_item_that_alone_lacks_a_not_null_column_is_skipped(database: &Database) {
        let key = if database.dialect() == Dialect::Sqlite { "INTEGER" } else { "SERIAL" };
        let mut test = test_on(database, &format!(
            "CREATE TABLE t (key {key} NOT NULL PRIMARY KEY, id BIGINT, n BIGINT NOT NULL, kind TEXT NOT NULL DEFAULT 'plain')"
        ));
        let items = [json!({"id": 1}), json!({"id": 2, "n": 2}), json!({"id": 3, "n": null}), json!({"id": 4})];
        assert_eq!(run(&mut test, "t", "insert", items).completed().skipped, 3);
        assert_eq!(test.query::<i64>("SELECT id FROM t"), [2]);
    }

    fn a_temporary_table_is_refused(database: &Database) {
        let mut test = test_on(database, "");
        test.read_from::<fill_scratch>(pairs([(1, 1)]));
        fails_with_no_skip(test.run(fill_scratch::with()), &["\"scratch\" is a temporary table"]);
    }

    fn children_before_their_parents_in_one_chunk_are_written(database: &Database) {
        let mut test = test_on(database, "");
        let chain = || (20..99).map(|id| (id, id + 1)).chain([(99, 99)]);
        for mode in ["insert", "upsert", "ignore"] {
            let table = format!("t_{mode}");
            create_tree(&test, &table);
            let counts = run(&mut test, &table, mode, tree([(1, 3), (2, 3), (3, 0)].into_iter().chain(chain()))).completed();
            assert_eq!((counts.written, counts.skipped), (83, 0));
            assert_eq!(test.query::<u32>(&format!("SELECT count(*) FROM {table}")), [83]);
        }
    }

    fn the_last_upsert_still_wins_when_parents_move_ahead(database: &Database) {
        let mut test = test_on(database, "");
        create_tree(&test, "t");
        run(&mut test, "t", "upsert", tree([(1, 3), (3, 2), (1, 2), (2, 0), (3, 1)])).completed();
        assert_eq!(test.query::<(i64, Option<i64>)>("SELECT * FROM t ORDER BY id"), [(1, Some(2)), (2, None), (3, Some(1))]);
    }

    fn a_bad_row_in_a_tree_is_skipped_alone(database: &Database) {
        let mut test = test_on(database, "");
        create_tree(&test, "t");
        let outcome = run(&mut test, "t", "insert", tree([(1, 2), (2, 0), (13, 1), (3, 4), (4, 1), (2, 1), (5, 6), (6, 0)]));
        assert_eq!(outcome.completed().skipped, 2);
        assert_eq!(test.query::<i64>("SELECT id FROM t ORDER BY id"), [1, 2, 3, 4, 5, 6]);
    }

    fn a_bad_row_between_a_child_and_its_parent_costs_no_good_row(database: &Database) {
        let mut test = test_on(database, "");
        create_tree(&test, "t");
        fails_with_no_skip(run(&mut test, "t", "insert", tree([(1, 2), (13, 0), (2, 0)])), &["13", "id = 2", "Mend it"]);
    }

    fn a_missing_parent_is_skipped_only_if_parents_come_first(database: &Database) {
        let mut test = test_on(database, "");
        create_tree(&test, "t");
        let rows = || tree([(1, 0), (2, 77), (3, 1)]);
        fails_with_no_skip(run(&mut test, "t", "insert", rows()), &["id = 77", "parents_come_first"]);
        assert_eq!(run(&mut test, "t", "parents first", rows()).completed().skipped, 1);
        assert_eq!(test.query::<i64>("SELECT id FROM t ORDER BY id"), [1, 3]);
    }
}

#[test]
fn children_before_their_parents_are_written_to_an_sqlite_table_with_a_trigger() {
    let mut test = test_on(&Database::in_memory(), "CREATE TABLE audit (id INT)");
    create_tree(&test, "t");
    test.execute(
        "CREATE TRIGGER note AFTER INSERT ON t BEGIN INSERT INTO audit VALUES (new.id); END",
    );
    let outcome = run(&mut test, "t", "insert", tree([(1, 2), (2, 0), (13, 0), (4, 1)]));
    assert_eq!(outcome.completed().skipped, 1);
    assert_eq!(test.query::<i64>("SELECT id FROM audit ORDER BY id"), [1, 2, 4]);
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_missing_partition_fails_the_step_until_it_is_there() {
    let server = TestDatabase::create();
    let mut test = test_on(
        &server.database(),
        "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (150)",
    );
    let rows = || pairs((0..300).map(|id| (id, 1)));
    fails_with_no_skip(
        run(&mut test, "t", "insert", rows()),
        &["no partition", "Create the partition"],
    );
    test.execute("CREATE TABLE high PARTITION OF t DEFAULT");
    assert_eq!(run(&mut test, "t", "insert", rows()).completed().written, 300);
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_sequence_that_is_behind_its_table_makes_no_row_a_duplicate() {
    for (table, duplicates) in [
        ("CREATE TABLE t (key SERIAL PRIMARY KEY, id BIGINT UNIQUE, n BIGINT)", 1),
        (
            "CREATE SEQUENCE t_key_seq;
             CREATE TABLE t (key INT DEFAULT nextval('t_key_seq') UNIQUE, id BIGINT UNIQUE, n BIGINT)",
            1,
        ),
        (
            "CREATE TABLE t (key SERIAL PRIMARY KEY, id BIGINT, n BIGINT) PARTITION BY RANGE (key);
             CREATE TABLE rest PARTITION OF t DEFAULT",
            0,
        ),
    ] {
        let server = TestDatabase::create();
        let mut test = test_on(&server.database(), table);
        test.execute("INSERT INTO t SELECT key, -key FROM generate_series(1, 500) key");
        let rows = || pairs([(1, 1), (1, 2), (2, 2)]);
        fails_with_no_skip(run(&mut test, "t", "insert", rows()), &["`key`", "setval"]);
        test.execute("SELECT setval('t_key_seq', 500)");
        assert_eq!(run(&mut test, "t", "insert", rows()).completed().skipped, duplicates);
    }
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_sequence_that_is_behind_its_table_has_no_row_ignored() {
    for (key, taken) in [("SERIAL", 1), ("INT GENERATED BY DEFAULT AS IDENTITY (INCREMENT 5)", 11)]
    {
        let server = TestDatabase::create();
        let mut test = test_on(
            &server.database(),
            &format!(
                "CREATE TABLE t (key {key} PRIMARY KEY, id BIGINT UNIQUE, n BIGINT);
                 INSERT INTO t VALUES ({taken}, -1), (999999, -2)"
            ),
        );
        let rows = || pairs([(1, 1), (1, 2), (2, 2), (3, 3)]);
        fails_with_no_skip(run(&mut test, "t", "ignore", rows()), &["`key`", "setval"]);
        test.execute("SELECT setval('t_key_seq', 11)");
        run(&mut test, "t", "ignore", rows()).completed();
        assert_eq!(test.query::<i64>("SELECT n FROM t WHERE id > 0 ORDER BY id"), [1, 2, 3]);
    }
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_sequence_that_cannot_be_looked_at_has_no_row_ignored() {
    let (behind, unsure) = ("setval", "SELECT on the table and on the sequence");
    for (columns, rights, refusal, written) in [
        ("key SERIAL PRIMARY KEY, id INT UNIQUE, n INT", "SELECT, INSERT", behind, &[1, 3][..]),
        (
            "key SERIAL, id INT UNIQUE, n INT, k INT DEFAULT 0, UNIQUE (k, key)",
            "ALL",
            behind,
            &[1, 3],
        ),
        ("key SERIAL PRIMARY KEY, id INT, n INT", "INSERT", behind, &[1, 2, 3]),
        ("key SERIAL PRIMARY KEY, id INT UNIQUE, n INT", "INSERT", unsure, &[1, 3]),
        ("key SERIAL PRIMARY KEY, id INT UNIQUE, n INT UNIQUE", "ALL", unsure, &[1, 3]),
        (
            "key SERIAL PRIMARY KEY, id INT UNIQUE, n INT UNIQUE, k INT DEFAULT 0, UNIQUE (k, key)",
            "ALL",
            unsure,
            &[1, 3],
        ),
    ] {
        let (server, role) = (TestDatabase::create(), format!("loader_{:08x}", fastrand::u32(..)));
        let owner = crate::prepare(
            &server.database(),
            &format!(
                "CREATE TABLE t ({columns}); INSERT INTO t VALUES (1, -1, -1);
                 CREATE ROLE {role} LOGIN PASSWORD 'secret'; GRANT CREATE ON SCHEMA public TO {role};
                 GRANT {rights} ON t TO {role}; GRANT USAGE ON t_key_seq TO {role}"
            ),
        );
        let (_, address) = server.url().rsplit_once('@').unwrap();
        let as_role = format!("postgres://{role}:secret@{address}").parse().unwrap();
        let mut test = test_on(&as_role, "SELECT 1");
        let rows = || pairs([(1, 1), (1, 2), (3, 3)]);
        fails_with_no_skip(run(&mut test, "t", "ignore", rows()), &[refusal]);

        owner.execute_batch("SELECT setval('t_key_seq', 10)").unwrap();
        if refusal == unsure {
            owner.execute_batch(&format!("GRANT SELECT ON t, t_key_seq TO {role}")).unwrap();
        }
        assert_eq!(run(&mut test, "t", "ignore", rows()).completed().skipped, 0);
        assert_eq!(
            owner.query::<i64>("SELECT n FROM t WHERE n > 0 ORDER BY n", ()).unwrap(),
            written
        );
        drop(test);
        owner.execute_batch(&format!("DROP OWNED BY {role}; DROP ROLE {role}")).unwrap();
    }
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_not_null_column_that_a_trigger_fills_needs_no_field() {
    let server = TestDatabase::create();
    let mut test = test_on(
        &server.database(),
        "CREATE TABLE t (id BIGINT, n BIGINT, sum BIGINT NOT NULL);
         CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.sum = new.id + new.n; RETURN new; END';
         CREATE TRIGGER add BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION add()",
    );
    run(&mut test, "t", "insert", pairs([(1, 2)])).completed();
    assert_eq!(test.query::<i64>("SELECT sum FROM t"), [3]);
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_deferred_trigger_sees_whole_entries() {
    let server = TestDatabase::create();
    let mut test = test_on(
        &server.database(),
        "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT CHECK (n <> 0));
         CREATE FUNCTION balance() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN IF (SELECT sum(n) FROM t) <> 0 THEN RAISE ''unbalanced''; END IF; RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER balance AFTER INSERT OR UPDATE ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION balance()",
    );
    let entry = |first| pairs([(first, 70), (first + 1, 0), (first + 2, 30), (first + 3, -100)]);
    for (first, mode) in [(10, "insert"), (20, "upsert")] {
        let counts = run(&mut test, "t", mode, entry(first)).completed();
        assert_eq!((counts.written, counts.skipped), (3, 1));
    }
    fails_with_no_skip(run(&mut test, "t", "ignore", pairs([(1, 5), (2, -4)])), &["unbalanced"]);
    assert_eq!(test.query::<u32>("SELECT count(*) FROM t"), [6]);
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn an_upsert_may_rotate_the_values_of_a_deferred_unique_key() {
    let server = TestDatabase::create();
    let mut test = test_on(
        &server.database(),
        "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT UNIQUE INITIALLY DEFERRED); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)",
    );
    run(&mut test, "t", "upsert", pairs([(1, 2), (2, 3), (3, 1)])).completed();
    assert_eq!(test.query::<i64>("SELECT n FROM t ORDER BY id"), [2, 3, 1]);
}

#[reader]
fn amounts() -> Vec<Result<i64, String>> {
    vec![Ok(1), Err("no amount".into()), Ok(3)]
}

#[processor]
fn unchanged(amount: i64) -> i64 {
    amount
}

#[processor]
fn look_up(amount: i64, ignores: bool, transaction: &Transaction) -> batch_core::Result<i64> {
    match transaction.query_one("SELECT rate FROM nowhere", ()) {
        Err(_) if ignores => Ok(amount),
        rate => rate,
    }
}

#[step(chunk = 1)]
fn convert(ignores: bool) -> impl ChunkStep {
    read(amounts::with())
        .skip(1, when!(_))
        .process(unchanged::with())
        .process(look_up::with(ignores))
        .write(SqlWriter::new("INSERT INTO t VALUES ($1)"))
}

#[track_caller]
fn blames_the_look_up(outcome: Outcome<Counts>) {
    let error = outcome.error.unwrap();
    assert_eq!(error.stage(), Some((batch_core::Stage::Process, "look_up")), "{error}");
    assert!(error.to_string().starts_with("step `convert`: processor `look_up`: "), "{error}");
    assert_mentions(error, &["nowhere"]);
}

on_both! {
    fn a_processors_sql_error_is_its_own(database: &Database) {
        blames_the_look_up(test_on(database, "CREATE TABLE t (n BIGINT)").run(convert::with(false)));
    }

    fn an_sql_error_that_a_processor_ignores_is_not_held_against_another_stage(database: &Database) {
        let outcome = test_on(database, "CREATE TABLE t (n BIGINT)").run(convert::with(true));
        match database.dialect() {
            Dialect::Sqlite => assert_eq!((outcome.counts.skipped, outcome.completed().written), (1, 2)),
            // The error has aborted the transaction.
            _ => blames_the_look_up(outcome),
        }
    }
}
