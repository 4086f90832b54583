//! PostgreSQL. Its syntax is there in every build, for other client libraries.

#[cfg(feature = "postgres")]
mod address;
#[cfg(feature = "postgres")]
mod connection;
#[cfg(feature = "postgres")]
mod copy;
#[cfg(feature = "postgres")]
mod errors;
#[cfg(feature = "postgres")]
mod loader;
#[cfg(feature = "postgres")]
mod read;
#[cfg(feature = "postgres")]
mod sequences;
#[cfg(feature = "postgres")]
mod server;
#[cfg(feature = "postgres")]
mod session;
#[cfg(feature = "postgres")]
mod socket;
mod syntax;
#[cfg(all(test, feature = "postgres"))]
mod tests;
#[cfg(feature = "postgres")]
mod tls;
#[cfg(feature = "postgres")]
mod write;

#[cfg(feature = "postgres")]
pub(super) use server::open;
pub use syntax::PostgresSyntax;

#[cfg(not(feature = "postgres"))]
pub(super) fn open(_address: &str) -> crate::Result<super::Database> {
    Err(crate::Error::usage(
        "this program was built without PostgreSQL. Turn on the `postgres` feature of batch-core",
    ))
}

pub(super) fn is_key_value_form(address: &str) -> bool {
    const KEYS: [&str; 7] = ["host", "hostaddr", "port", "dbname", "user", "password", "service"];
    address.split('=').rev().skip(1).any(|text| {
        let key = text.trim_end().rsplit([' ', '\t', '\n', ';']).next().unwrap_or_default();
        KEYS.iter().any(|known| known.eq_ignore_ascii_case(key))
    })
}
