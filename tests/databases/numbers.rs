//! A whole number, and a number inside JSON, arrive exactly or not at all.

use std::collections::BTreeMap;

use batch_core::RecordError;
use batch_core::database::{Connection, Dialect};
use batch_core::prelude::*;
use batch_tests::postgres::TestDatabase;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::round_trips::store;
use crate::table::run;
use crate::{assert_mentions, prepare, test_on};

/// 2^53 + 1, the first that an `f64` lacks.
const ODD: i64 = 9_007_199_254_740_993;

/// The only value of a query, or what is wrong with its record.
fn read_one<T: DeserializeOwned>(connection: &Connection, sql: &str) -> Result<T, String> {
    connection.query_one::<(T,)>(sql, ()).map(|(value,)| value).map_err(|error| {
        assert!(matches!(error.record(), Some(RecordError::Value { .. })), "{error}");
        error.to_string()
    })
}

fn read_json<T: DeserializeOwned>(connection: &Connection, json: &str) -> Result<T, String> {
    connection.execute_batch(&format!("DELETE FROM t; INSERT INTO t VALUES ('{json}')")).unwrap();
    read_one(connection, "SELECT v FROM t")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Exact {
    amount: Decimal,
    id: u128,
    ratio: Option<f64>,
}

#[derive(Debug, PartialEq, Deserialize)]
enum Event {
    Opened,
    Paid { amounts: BTreeMap<u32, Decimal> },
}

#[step]
fn copy_documents() -> impl ChunkStep {
    read(Query::<(i64, Value)>::new("SELECT id, v FROM t", ["id"]))
        .skip(1, when!(_))
        .write(Table::new("copy"))
}

on_both! {
    fn an_integer_that_a_float_column_would_round_is_a_bad_record(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE t (id BIGINT PRIMARY KEY, n DOUBLE PRECISION)");
        for value in [json!(ODD), json!(-ODD), json!(i64::MAX), json!(u64::MAX), json!(ODD.to_string()), json!(format!("{ODD}.00"))] {
            assert_mentions(store(&mut test, "DOUBLE PRECISION", value).unwrap_err(), &["`v`", "would round it"]);
        }
        let items = [ODD - 1, ODD, 1 << 60].map(|n| json!({"id": n, "n": n}));
        assert_eq!(run(&mut test, "t", "upsert", items).completed().skipped, 1);
        assert_eq!(test.query::<i64>("SELECT n FROM t ORDER BY id"), [ODD - 1, 1 << 60]);
        assert_eq!(store(&mut test, "DOUBLE PRECISION", json!("0.1234567890123456789")).unwrap(), "0.12345678901234568");
    }

    fn an_integer_that_a_float_field_would_round_is_a_bad_record(database: &Database) {
        let connection = database.connect().unwrap();
        assert_mentions(read_one::<f64>(&connection, &format!("SELECT {ODD}")).unwrap_err(), &["would round it"]);
        assert_mentions(read_one::<f32>(&connection, "SELECT 16777217").unwrap_err(), &["would round it"]);
        assert_eq!(read_one(&connection, "SELECT 16777218"), Ok(16_777_218f32));
        assert_eq!(read_one(&connection, "SELECT '123456790'"), Ok(123_456_792f32), "as it prints");
    }

    fn a_number_inside_json_is_exact_or_a_bad_record(database: &Database) {
        let connection = prepare(database, "CREATE TABLE t (v JSONB)");
        let json = r#"{"amount": 12345678901234567.89, "id": 123456789012345678901, "ratio": 0.10000000000000001, "unused": 0.123456789012345678901}"#;
        let exact = Exact { amount: "12345678901234567.89".parse().unwrap(), id: 123_456_789_012_345_678_901, ratio: Some(0.1) };
        assert_eq!(read_json(&connection, json), Ok(exact.clone()));
        assert_mentions(read_json::<Box<RawValue>>(&connection, json).unwrap(), &["12345678901234567.89"]);
        for number in ["12345678901234567.89", "123456789012345678901", "1e-400"] {
            assert_mentions(read_json::<Value>(&connection, &format!("[{number}]")).unwrap_err(), &["would be rounded"]);
        }
        assert_mentions(read_json::<Vec<Decimal>>(&connection, "[0.123456789012345678901234567891]").unwrap_err(), &["more digits"]);
        assert_eq!(
            read_json(&connection, "[10.50, -0.1, 1e30, 18446744073709551615, -3, true, null, \"a\"]"),
            Ok(json!([10.5, -0.1, 1e30, u64::MAX, -3, true, null, "a"]))
        );
        let paid = Event::Paid { amounts: BTreeMap::from([(7, exact.amount)]) };
        let events = r#"["Opened", {"Paid": {"amounts": {"7": 12345678901234567.89}}}]"#;
        assert_eq!(read_json(&connection, events), Ok(vec![Event::Opened, paid]));
        assert_mentions(read_json::<Value>(&connection, &("[".repeat(200) + &"]".repeat(200))).unwrap_err(), &["too deeply"]);

        connection.execute("UPDATE t SET v = $1", (&exact,)).unwrap();
        assert_eq!(read_one(&connection, "SELECT v FROM t"), Ok(exact));
    }

    fn a_skipped_document_keeps_its_digits_on_one_line(database: &Database) {
        let kind = if database.dialect() == Dialect::Sqlite { "TEXT" } else { "JSON" };
        let mut test = test_on(database, &format!(
            "CREATE TABLE copy (id BIGINT, v {kind}); CREATE TABLE t (id BIGINT, v JSON);
             INSERT INTO t VALUES (1, '[\n12345678901234567.89]'), (2, '[1.5]')"
        ));
        let outcome = test.run(copy_documents::with());
        assert_eq!(outcome.skips[0].text(), r#"{"id":1,"v":[ 12345678901234567.89]}"#);
        assert_eq!(outcome.completed().written, 1);
    }
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn arrays_and_parameters_keep_their_digits() {
    let server = TestDatabase::create();
    let connection = server.database().connect().unwrap();
    let long = vec![u128::MAX];
    let echoed: (Vec<String>,) = connection.query_one("SELECT $1::numeric[]", (&long,)).unwrap();
    assert_eq!(echoed.0, [u128::MAX.to_string()]);
    let documents = format!("SELECT ARRAY['[{}]'::jsonb]", u128::MAX);
    assert_eq!(read_one(&connection, &documents), Ok(vec![long]));
    for (sql, value) in [
        ("SELECT $1::float8", json!([ODD])),
        ("SELECT $1::float4", json!([16_777_217])),
        ("SELECT $1::float8[]", json!([[[1.5], [ODD]]])),
    ] {
        let error = connection.execute(sql, value).unwrap_err();
        assert_mentions(error.record().unwrap(), &["`$1`", "would round it"]);
    }
    connection.execute("SELECT $1::float4[]", ([123_456_792f32, 0.1],)).unwrap();
}
