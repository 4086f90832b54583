use std::collections::BTreeMap;

use batch_core::database::Dialect;
use batch_core::{Error, ErrorKind, RecordError};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{assert_mentions, prepare};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Open,
    Paid,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Invoice {
    id: u64,
    status: Status,
    #[serde(flatten)]
    details: Details,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Details {
    cents: u32,
    urgent: bool,
    note: Option<String>,
}

const INVOICES: &str = "CREATE TABLE invoices (
    id BIGINT PRIMARY KEY, status TEXT NOT NULL, cents INTEGER CHECK (cents < 1000), urgent BOOLEAN, note TEXT)";

on_both! {
    fn numbered_placeholders_bind_by_number(database: &Database) {
        let connection = database.connect().unwrap();
        let row: (String, String, String) = connection.query_one("SELECT $2, $1, '$1 :a' || $2", ("one", "two")).unwrap();
        assert_eq!(row, ("two".into(), "one".into(), "$1 :atwo".into()));
    }

    fn structs_and_maps_fill_names_and_come_back(database: &Database) {
        let connection = prepare(database, INVOICES);
        let invoice = Invoice { id: 1, status: Status::Paid, details: Details { cents: 5, urgent: true, note: None } };
        let insert = "INSERT INTO invoices VALUES (:id, :status, :cents, :urgent, :note)";
        assert_eq!(connection.execute(insert, &invoice).unwrap(), 1);
        assert_eq!(connection.execute("CREATE INDEX by_status ON invoices (status)", ()).unwrap(), 0);
        let select = "SELECT * FROM invoices WHERE status = :status AND id < :below";
        let filter = json!({"status": "PAID", "below": 2});
        assert_eq!(connection.query::<Invoice>(select, &filter).unwrap(), [invoice]);
        let row: BTreeMap<String, serde_json::Value> = connection.query_one(select, &filter).unwrap();
        assert_eq!(json!(row), json!({"id": 1, "status": "PAID", "cents": 5, "urgent": true, "note": null}));
        let status = connection.query_optional::<Status>("SELECT status FROM invoices WHERE status = $1", Status::Open);
        assert_eq!(status.unwrap(), None);
        assert_eq!(connection.query_one::<u64>("SELECT sum(id) FROM invoices", ()).unwrap(), 1);
        assert!(connection.has_table("invoices").unwrap() && !connection.has_table("by_status").unwrap());
    }

    fn lone_bytes_are_one_value_even_when_empty(database: &Database) {
        let connection = prepare(database, "CREATE TABLE files (content BYTEA NOT NULL)");
        for content in [vec![], vec![0u8, 255, b'\\']] {
            connection.execute("INSERT INTO files VALUES ($1)", &content).unwrap();
            assert_eq!(connection.query_one::<Vec<u8>>("DELETE FROM files RETURNING content", ()).unwrap(), content);
        }
    }

    fn a_records_faults_are_told_from_the_programs(database: &Database) {
        let connection = prepare(database, INVOICES);
        let insert = |row: (u64, Option<&str>, u32)| connection.execute("INSERT INTO invoices (id, status, cents) VALUES ($1, $2, $3)", row);
        insert((1, Some("LATE"), 300)).unwrap();
        assert!(matches!(insert((1, Some("OPEN"), 1)).unwrap_err().record(), Some(RecordError::Duplicate(_))));
        assert!(matches!(insert((2, None, 1)).unwrap_err().record(), Some(RecordError::Refused(_))));
        assert!(matches!(insert((2, Some("OPEN"), 1000)).unwrap_err().record(), Some(RecordError::Refused(_))));
        assert!(insert((u64::MAX, Some("OPEN"), 1)).unwrap_err().record().is_some());
        for (error, parts) in [
            (connection.query::<u8>("SELECT cents FROM invoices", ()).unwrap_err(), ["`cents`", "300"]),
            (connection.query::<Status>("SELECT status FROM invoices", ()).unwrap_err(), ["`status`", "LATE"]),
            (connection.query::<String>("SELECT note FROM invoices", ()).unwrap_err(), ["`note`", "Option"]),
        ] {
            assert!(matches!(error.record(), Some(RecordError::Value { .. })));
            assert_mentions(error, &parts);
        }
        for (error, part) in [
            (connection.query::<Details>("SELECT cents FROM invoices", ()).unwrap_err(), "no column `urgent`"),
            (connection.query::<(u8, u8)>("SELECT id FROM invoices", ()).unwrap_err(), "1 columns"),
            (connection.execute("DELETE FROM nowhere", ()).unwrap_err(), "nowhere"),
            (connection.execute("DELETE FROM invoices WHERE id = :id", json!({"key": 1})).unwrap_err(), "`:id`"),
            (connection.execute("DELETE FROM invoices WHERE id = $1", (1, 2)).unwrap_err(), "given 2"),
            (connection.execute("DELETE FROM invoices WHERE id = $1 OR id = :id", 1).unwrap_err(), "mixes"),
        ] {
            assert_eq!((error.record(), error.kind()), (None, ErrorKind::Failed), "{error}");
            assert_mentions(error, &[part]);
        }
    }

    fn a_prepared_statement_follows_a_change_to_its_table(database: &Database) {
        let connection = prepare(database, "CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (1)");
        let row = || connection.query_one::<Vec<i64>>("SELECT * FROM t", ()).unwrap();
        assert_eq!(row(), [1]);
        connection.execute("ALTER TABLE t ADD COLUMN b BIGINT DEFAULT 2", ()).unwrap();
        assert_eq!(row(), [1, 2]);
    }

    fn a_transaction_is_unseen_until_it_commits_and_gone_if_it_fails(database: &Database) {
        let reader = prepare(database, "CREATE TABLE t (id BIGINT)");
        let count = || reader.query_one::<u32>("SELECT count(*) FROM t", ()).unwrap();
        let seen = database.transaction(|transaction| transaction.execute("INSERT INTO t VALUES (1)", ()).map(|_| count()));
        assert_eq!((seen.unwrap(), count()), (0, 1));
        let failed = database.transaction(|transaction| transaction.execute("DELETE FROM t", ()).and(Err::<(), _>(Error::new("no"))));
        assert_eq!((failed.unwrap_err().to_string(), count()), ("no".into(), 1));
        let script = database.transaction(|transaction| transaction.execute_batch("BEGIN; DELETE FROM t; COMMIT;"));
        assert_mentions(script.unwrap_err(), &["Remove its `BEGIN` and `COMMIT`"]);
        let ended = database.transaction(|transaction| transaction.execute("DELETE FROM t", ()).and_then(|_| transaction.execute("end", ())));
        assert_mentions(ended.unwrap_err(), &["step's transaction"]);
        assert_eq!(count(), 1);
    }

    fn a_script_that_ends_the_transaction_by_another_word_does_nothing(database: &Database) {
        let reader = prepare(database, "CREATE TABLE t (id BIGINT)");
        for script in ["INSERT INTO t VALUES (1); END", "INSERT INTO t VALUES (1); end transaction;", "ROLLBACK; INSERT INTO t VALUES (1)"] {
            let outcome = database.transaction(|transaction| transaction.execute_batch(script));
            assert_eq!(reader.query_one::<u32>("SELECT count(*) FROM t", ()).unwrap(), 0, "{script}");
            assert_mentions(outcome.unwrap_err(), &["step's transaction"]);
        }
        let body = match database.dialect() {
            Dialect::Sqlite => "CREATE TRIGGER f AFTER INSERT ON t BEGIN SELECT CASE WHEN 1 THEN 2 END; END",
            _ => "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 2 END; END",
        };
        let script = format!("SAVEPOINT mine; ROLLBACK TO mine; ROLLBACK TRANSACTION TO mine; RELEASE mine; {body}");
        database.transaction(|transaction| transaction.execute_batch(&script)).unwrap();
    }

    fn a_number_that_its_field_cannot_hold_is_refused(database: &Database) {
        use batch_core::prelude::Decimal;
        let connection = prepare(database, "");
        let exact = if database.dialect() == Dialect::Sqlite { "TEXT" } else { "NUMERIC" };
        let decimal = |digits: &str| connection.query_one::<Decimal>(&format!("SELECT CAST('{digits}' AS {exact}) AS v"), ());
        assert_mentions(decimal("123456789012.123456789012345678").unwrap_err(), &["`v`", "more digits"]);
        assert_eq!(decimal("123456789012.500000000000000000").unwrap(), Decimal::new(1_234_567_890_125, 1));
        let single = |sql: &str| connection.query_one::<f32>(sql, ());
        assert_mentions(single("SELECT CAST(1e300 AS DOUBLE PRECISION) AS v").unwrap_err(), &["`v`", "too large"]);
        assert_mentions(connection.query_one::<f64>("SELECT '1e999' AS v", ()).unwrap_err(), &["`v`", "too large"]);
        assert_eq!(single("SELECT '-Infinity'").unwrap(), f32::NEG_INFINITY);
    }

    fn a_swallowed_error_that_ended_the_transaction_fails_the_commit(database: &Database) {
        let clause = if database.dialect() == Dialect::Sqlite { "ON CONFLICT ROLLBACK" } else { "" };
        let connection = prepare(database, &format!("CREATE TABLE t (id BIGINT UNIQUE {clause})"));
        let outcome = database.transaction(|transaction| {
            for id in [1, 1, 2] {
                _ = transaction.execute("INSERT INTO t VALUES ($1)", id);
            }
            Ok::<_, Error>(())
        });
        outcome.unwrap_err();
        assert_eq!(connection.query_one::<u32>("SELECT count(*) FROM t", ()).unwrap(), 0);
    }

    fn the_native_connection_is_in_the_transaction(database: &Database) {
        let connection = prepare(database, "CREATE TABLE t (id BIGINT)");
        let outcome = database.transaction(|transaction| {
            let on_sqlite = transaction.sqlite(|native| native.execute_batch("INSERT INTO t VALUES (1)"));
            let on_postgres = transaction.postgres(|client| client.batch_execute("INSERT INTO t VALUES (1)"));
            assert_ne!(on_sqlite.is_ok(), on_postgres.is_ok());
            assert_eq!(transaction.query::<i64>("SELECT id FROM t", ()).unwrap(), [1]);
            Err::<(), _>("undo")
        });
        outcome.unwrap_err();
        assert!(connection.query::<i64>("SELECT id FROM t", ()).unwrap().is_empty());
    }

    fn a_read_only_connection_cannot_write(database: &Database) {
        prepare(database, "CREATE TABLE t (id BIGINT)");
        let error = database.connect_read_only().unwrap().execute("INSERT INTO t VALUES (1)", ()).unwrap_err();
        assert_mentions(error, &["read", "only"]);
    }
}
