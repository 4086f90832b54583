//! The database layer and the SQL connectors, on SQLite and on PostgreSQL.

/// Runs each function, which takes a fresh `&Database`, as one test on each kind.
macro_rules! on_both {
    ($(fn $test:ident($database:ident: &Database) $body:block)*) => {$(
        fn $test($database: &batch_core::database::Database) $body

        mod $test {
            #[test]
            fn sqlite() {
                super::$test(&batch_core::database::Database::in_memory());
            }

            #[test]
            #[ignore = "needs the server of scripts/test-servers"]
            fn postgres() {
                super::$test(&batch_tests::postgres::TestDatabase::create().database());
            }
        }
    )*};
}

mod addresses;
mod blame;
mod connections;
#[cfg(target_os = "linux")]
mod memory;
mod numbers;
mod postgres_server;
mod query;
mod round_trips;
mod snapshots;
mod sqlite_file;
mod statements;
mod table;

use batch_core::database::{Connection, Database, Dialect};
use batch_core::testing::Test;

/// Runs a script, written with PostgreSQL's name for bytes, and returns the connection.
fn prepare(database: &Database, sql: &str) -> Connection {
    let connection = database.connect().unwrap();
    let bytes = if database.dialect() == Dialect::Sqlite { "BLOB" } else { "BYTEA" };
    connection.execute_batch(&sql.replace("BYTEA", bytes)).unwrap();
    connection
}

/// A test whose steps use this database, once the script has run there.
fn test_on(database: &Database, sql: &str) -> Test {
    prepare(database, sql);
    Test::new().on(database.clone())
}

#[track_caller]
fn assert_mentions(text: impl std::fmt::Display, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text:?}");
    }
}
