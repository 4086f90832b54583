//! Databases, connections and transactions.

/// Where a database is.
#[derive(Clone, Debug)]
pub struct Database;

impl std::str::FromStr for Database {
    type Err = crate::Error;

    fn from_str(location: &str) -> crate::Result<Self> {
        Err(crate::Error::new(format!("cannot open {location}")))
    }
}

/// The transaction that a step's checkpoint commits in.
#[derive(Debug)]
pub struct Transaction;
