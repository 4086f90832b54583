use std::sync::Barrier;

use batch_core::database::Database;
use batch_core::{ErrorKind, Result};
use batch_tests::postgres::{OwnServer, TestDatabase};
use serde_json::json;

use crate::{assert_mentions, prepare};

fn is_encrypted(url: &str) -> Result<bool> {
    url.parse::<Database>()?
        .connect()?
        .query_one("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", ())
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn tls_verifies_the_authority_and_the_name() {
    let test = TestDatabase::create();
    let authority = std::env::var("BATCH_TEST_POSTGRES_CA").unwrap();
    let (by_address, by_name) = (test.url(), test.url().replace("127.0.0.1", "localhost"));
    assert!(!is_encrypted(by_address).unwrap());
    assert!(is_encrypted(&format!("{by_name}?sslrootcert={authority}")).unwrap());
    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        assert!(
            is_encrypted(&format!("{by_name}?sslmode={mode}&sslrootcert={authority}")).unwrap()
        );
        for untrusted in [
            format!("{by_name}?sslmode={mode}"),
            format!("{by_address}?sslmode={mode}&sslrootcert={authority}"),
        ] {
            let error = is_encrypted(&untrusted).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Failed);
            assert_mentions(error, &["certificate", "sslrootcert"]);
        }
    }
    assert_mentions(
        is_encrypted(&format!("{by_name}?sslrootcert=missing.crt")).unwrap_err(),
        &["missing.crt"],
    );
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_wrong_password_is_final_and_not_shown() {
    let error =
        is_encrypted(&format!("{}?password=hunter2", TestDatabase::create().url())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert_mentions(
        &error,
        &["cannot connect to postgres://batch@127.0.0.1", "password authentication failed"],
    );
    assert!(!error.to_string().contains("hunter2"));
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn commits_are_synchronous_whatever_the_default() {
    let test = TestDatabase::create();
    for (given, used) in [("off", "on"), ("remote_apply", "remote_apply")] {
        let database: Database =
            format!("{}?options=-csynchronous_commit%3D{given}", test.url()).parse().unwrap();
        assert_eq!(
            database.connect().unwrap().query_one::<String>("SHOW synchronous_commit", ()).unwrap(),
            used
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn a_killed_connection_and_a_crashed_server_are_transient() {
    let server = OwnServer::start();
    let test = server.create_database();
    for outage in
        [&(|| assert!(test.kill_connections() > 0)) as &dyn Fn(), &|| server.crash_and_restart()]
    {
        let connection = test.database().connect().unwrap();
        outage();
        for _ in 0..2 {
            assert_eq!(
                connection.execute("SELECT 1", ()).unwrap_err().kind(),
                ErrorKind::Transient
            );
        }
    }
    test.database().connect().unwrap();
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_deadlock_is_transient() {
    let test = TestDatabase::create();
    prepare(&test.database(), "CREATE TABLE t (id BIGINT PRIMARY KEY)");
    let both_hold_one = Barrier::new(2);
    let insert = |first: i64, second: i64| {
        test.database().transaction(|transaction| {
            transaction.execute("INSERT INTO t VALUES ($1)", first)?;
            both_hold_one.wait();
            transaction.execute("INSERT INTO t VALUES ($1)", second)
        })
    };
    let outcomes = std::thread::scope(|scope| {
        let other = scope.spawn(|| insert(2, 1));
        [insert(1, 2), other.join().unwrap()]
    });
    assert_eq!(
        outcomes.into_iter().filter_map(Result::err).map(|error| error.kind()).collect::<Vec<_>>(),
        [ErrorKind::Transient]
    );
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn values_read_as_the_server_prints_them() {
    let test = TestDatabase::create();
    let connection = prepare(
        &test.database(),
        "CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN cents AS numeric(12, 2)",
    );
    let numbers = [
        "0",
        "0.00",
        "-0.00001",
        "10000",
        "1e30",
        "123456789012345678901234567890.0123456789",
        "1e-20",
        "NaN",
        "-Infinity",
    ];
    let others = [
        "12.5::cents",
        "'calm'::mood",
        "0.1::real",
        "'0001-01-01'::date",
        "'9999-12-31'::date",
        "'infinity'::date",
        "'-infinity'::timestamptz",
        "'23:59:59.000001'::time",
        "gen_random_uuid()",
        "'{\"a\": 1}'::jsonb",
        "'a'::char(1)",
    ];
    for value in numbers
        .map(|number| format!("'{number}'::numeric"))
        .into_iter()
        .chain(others.map(String::from))
    {
        let sql = format!("SELECT v, v::text FROM (SELECT {value} AS v OFFSET 0) one");
        let (read, printed): (String, String) = connection.query_one(&sql, ()).unwrap();
        assert_eq!(read, printed);
    }
    let words = json!(["a\"\\,{", null, "NULL", ""]);
    let sql = "SELECT $1::text[], '-1 month -2 days -3.5 seconds'::interval, '10.0.0.1'::inet";
    let row: (serde_json::Value, String, String) = connection.query_one(sql, (&words,)).unwrap();
    assert_eq!(row, (words, "-P1M2DT3.5S".into(), "10.0.0.1".into()));
    assert_mentions(
        connection.query::<String>("SELECT point(1, 2) AS place", ()).unwrap_err(),
        &["`place::text`"],
    );
}
