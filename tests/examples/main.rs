//! The example jobs, run through the `batch-examples` binary as a user runs them.

mod bad_input;
mod football;
mod products;
mod readme;
#[cfg(target_os = "linux")]
mod upgrade;
mod user;

/// Makes two tests of a function that takes a [`user::User`], one for each kind of database.
macro_rules! on_both_databases {
    ($test:ident $(, #[$ignore:meta])?) => {
        mod $test {
            #[test]
            $(#[$ignore])?
            fn on_sqlite() {
                super::$test(&crate::user::User::on_sqlite());
            }

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn on_postgres() {
                super::$test(&crate::user::User::on_postgres());
            }
        }
    };
}
use on_both_databases;
