//! Values through `Table` and back through `Query`.

use batch_core::database::Dialect;
use batch_core::jiff::civil::{DateTime, Time};
use batch_core::prelude::*;
use batch_core::testing::Test;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{assert_mentions, test_on};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Plain {
    id: i64,
    small: i16,
    real: f64,
    flag: bool,
    text: Option<String>,
    day: Date,
    bytes: Option<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rich {
    id: i64,
    huge: u64,
    single: f32,
    text: Option<String>,
    bytes: Option<Vec<u8>>,
    instant: Timestamp,
    local: DateTime,
    time: Time,
    amount: Decimal,
    uuid: Uuid,
    json: Value,
    tags: Vec<String>,
    shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Dot,
    Circle { radius: u32 },
}

const TEXTS: [Option<&str>; 5] =
    [None, Some(""), Some("\\N"), Some("\\.\t\r\n'\"é東😀\u{1}"), Some("00501")];
const BYTES: [Option<&[u8]>; 5] = [None, Some(b""), Some(b"\0\xff\\"), Some(b"\\x00"), Some(b"\n")];

#[reader]
fn plain_rows() -> impl Iterator<Item = Plain> {
    (0..5).map(|index| Plain {
        id: [i64::MIN, -1, 0, 1, i64::MAX][index],
        small: [i16::MIN, -1, 0, 1, i16::MAX][index],
        real: [f64::NEG_INFINITY, f64::MIN_POSITIVE, 0.1 + 0.2, 3.0, f64::MAX][index],
        flag: index % 2 == 0,
        text: TEXTS[index].map(String::from),
        day: ["0001-01-01", "1999-12-31", "2000-01-01", "2024-02-29", "9999-12-31"][index]
            .parse()
            .unwrap(),
        bytes: BYTES[index].map(Vec::from),
    })
}

#[reader]
fn rich_rows() -> impl Iterator<Item = Rich> {
    (0..5).map(|index| Rich {
        id: index as i64,
        huge: u64::MAX >> index,
        single: 0.1,
        text: TEXTS[index].map(String::from),
        bytes: BYTES[index].map(Vec::from),
        instant: ["1969-12-31T23:59:59.999999Z", "2027-03-14T07:30:00Z"][index % 2]
            .parse()
            .unwrap(),
        local: "2027-03-14T02:30:00.5".parse().unwrap(),
        time: "23:59:59.000001".parse().unwrap(),
        amount: [
            "0.10",
            "-79228162514264337593543950335",
            "0.0000000000000000000000000001",
            "19.99",
            "100",
        ][index]
            .parse()
            .unwrap(),
        uuid: Uuid::from_u128(u128::MAX >> index),
        json: [json!(null), json!("12"), json!(12), json!([]), json!({"a": [1.5, "\\\"\n"]})]
            [index]
            .clone(),
        tags: TEXTS[..index].iter().flatten().map(|text| (*text).to_owned()).collect(),
        shape: if index == 0 { Shape::Circle { radius: 2 } } else { Shape::Dot },
    })
}

#[step]
fn write_plain(upsert: bool) -> impl ChunkStep {
    read(plain_rows::with()).write(if upsert {
        Table::new("t").upsert(["id"])
    } else {
        Table::new("t")
    })
}

#[step]
fn write_rich(upsert: bool) -> impl ChunkStep {
    read(rich_rows::with()).write(if upsert {
        Table::new("t").upsert(["id"])
    } else {
        Table::new("t")
    })
}

#[step]
fn read_plain() -> impl ChunkStep {
    read(Query::<Plain>::new("SELECT * FROM t", ["id"]).page_size(2)).write(Table::new("unused"))
}

#[step]
fn read_rich() -> impl ChunkStep {
    read(Query::<Rich>::new("SELECT * FROM t", ["id"]).page_size(2)).write(Table::new("unused"))
}

#[reader]
fn one_value(value: &Value) -> impl Iterator<Item = Value> {
    [json!({ "v": value })].into_iter()
}

#[step]
fn write_value(table: &str, value: Value) -> impl ChunkStep {
    read(one_value::with(value)).write(Table::new(table)).skip(1, when!(_))
}

/// What a column of this type then holds, as text, or why the value was skipped.
pub fn store(test: &mut Test, column: &str, value: Value) -> Result<String, String> {
    let table = format!("t{}", fastrand::u64(..));
    test.execute(&format!("CREATE TABLE {table} (v {column})"));
    let mut outcome = test.run(write_value::with(&table, value));
    let skip = outcome.skips.pop();
    outcome.completed();
    test.query(&format!("SELECT v FROM {table}")).pop().ok_or_else(|| skip.unwrap().error)
}

on_both! {
    fn plain_values_come_back(database: &Database) {
        let mut test = test_on(database, "CREATE TABLE t (id BIGINT PRIMARY KEY, small SMALLINT, real DOUBLE PRECISION, flag BOOLEAN, text TEXT, day DATE, bytes BYTEA)");
        for upsert in [false, true] {
            test.run(write_plain::with(upsert)).completed();
            let rows = test.collect::<read_plain, Plain>();
            test.run(read_plain::with()).completed();
            assert_eq!(rows.items(), Vec::from_iter(plain_rows()));
        }
    }

    fn rich_values_come_back(database: &Database) {
        let (exact, list) = if database.dialect() == Dialect::Sqlite { ("TEXT", "TEXT") } else { ("NUMERIC", "TEXT[]") };
        let mut test = test_on(database, &format!(
            "CREATE TABLE t (id BIGINT PRIMARY KEY, huge {exact}, single REAL, text TEXT, bytes BYTEA, instant TIMESTAMPTZ,
             local TIMESTAMP, time TIME, amount {exact}, uuid UUID, json JSONB, tags {list}, shape TEXT)"
        ));
        for upsert in [false, true] {
            test.run(write_rich::with(upsert)).completed();
            let rows = test.collect::<read_rich, Rich>();
            test.run(read_rich::with()).completed();
            // Unlike `==`, this tells 0.10 from 0.1.
            assert_eq!(format!("{:#?}", rows.items()), format!("{:#?}", Vec::from_iter(rich_rows())));
        }
    }

    fn a_value_fits_its_column_or_is_skipped(database: &Database) {
        let mut test = test_on(database, "");
        for (column, value, stored) in [
            ("INTEGER", json!("42"), "42"),
            ("INTEGER", json!(3.0), "3"),
            ("INTEGER", json!(true), "1"),
            ("TEXT", json!(0.1 + 0.2), "0.30000000000000004"),
            ("TEXT", json!(7), "7"),
            ("DOUBLE PRECISION", json!("1.5"), "1.5"),
            ("DECIMAL(10, 2)", json!("19.99"), "19.99"),
            ("DECIMAL(10, 2)", json!("019.99"), "19.99"),
            ("DATE", json!("2027-01-02"), "2027-01-02"),
        ] {
            assert_eq!(store(&mut test, column, value).as_deref(), Ok(stored));
        }
        for (column, value) in [("INTEGER", json!("12abc")), ("INTEGER", json!(3.9)), ("BIGINT", json!(u64::MAX)), ("REAL", json!("many"))] {
            let shown = value.to_string();
            assert_mentions(store(&mut test, column, value).unwrap_err(), &["`v`", shown.trim_matches('"')]);
        }
        let own: &[_] = match database.dialect() {
            Dialect::Sqlite => &[("DECIMAL(20, 2)", json!("123456789012345678.91")), ("STRING", json!("00501")), ("UUID", json!("12e3")), ("STRING", json!("1.10"))],
            _ => &[("SMALLINT", json!(40_000)), ("DATE", json!("2027-02-30")), ("TEXT", json!("a\0b")), ("VARCHAR(2)", json!("abc"))],
        };
        for (column, value) in own {
            assert_mentions(store(&mut test, column, value.clone()).unwrap_err(), &["`v`"]);
        }
    }
}
