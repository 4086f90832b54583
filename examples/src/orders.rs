//! What the order jobs share: the records, their pricing and their table.

use std::num::NonZeroUsize;

use batch_core::database::Dialect;
use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

/// The default of `--chunk`.
pub const CHUNK: NonZeroUsize = NonZeroUsize::new(1000).unwrap();

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub id: i64,
    pub customer: String,
    pub email: String,
    pub country: String,
    pub quantity: i64,
    pub unit_cents: i64,
    pub ordered_on: Date,
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Priced {
    pub id: i64,
    pub customer: String,
    pub email: String,
    pub country: String,
    pub quantity: i64,
    pub unit_cents: i64,
    pub total_cents: i64,
    pub ordered_on: Date,
    pub note: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PriceError {
    #[error("the email {0:?} has no @")]
    BadEmail(String),
    #[error("{quantity} × {unit_cents} cents is too large a total")]
    TooLarge { quantity: i64, unit_cents: i64 },
}

/// Prices an order; drops an empty one.
#[processor(pure)]
pub fn price(order: Order) -> Result<Option<Priced>, PriceError> {
    let Order { id, customer, email, mut country, quantity, unit_cents, ordered_on, note } = order;
    if quantity == 0 {
        return Ok(None);
    }
    if !email.contains('@') {
        return Err(PriceError::BadEmail(email));
    }
    let total_cents =
        quantity.checked_mul(unit_cents).ok_or(PriceError::TooLarge { quantity, unit_cents })?;
    if country.is_ascii() {
        country.make_ascii_uppercase();
    } else {
        country = country.to_uppercase();
    }
    Ok(Some(Priced {
        id,
        customer,
        email,
        country,
        quantity,
        unit_cents,
        total_cents,
        ordered_on,
        note,
    }))
}

/// Creates `orders`, unless it exists.
#[step]
pub fn create_orders(transaction: &Transaction) -> batch_core::Result<()> {
    // Only a key spelt `INTEGER` is the row id in SQLite; any other gets an index of its own.
    let (key, date) = match transaction.dialect() {
        Dialect::Sqlite => ("INTEGER", "TEXT"),
        _ => ("BIGINT", "DATE"),
    };
    if transaction.has_table("orders")? {
        return Ok(());
    }
    transaction.execute_batch(&format!(
        "CREATE TABLE IF NOT EXISTS orders (
             id {key} PRIMARY KEY, customer TEXT, email TEXT, country TEXT, quantity BIGINT,
             unit_cents BIGINT, total_cents BIGINT, ordered_on {date}, note TEXT)"
    ))
}

/// A file of orders for the tests: 2 is empty, 3 has a bad email, and 4 cannot be read.
#[cfg(test)]
pub const SAMPLE: &str = "\
id,customer,email,country,quantity,unit_cents,ordered_on,note
1,Ana,ana@example.com,de,2,150,2026-03-01,
2,Björn,bjorn@example.com,se,0,900,2026-03-01,
3,Chen,chen.example.com,cn,1,100,2026-03-02,
4,Dmitri,dmitri@example.com,ru,many,100,2026-03-02,
5,Élodie,elodie@example.com,fr,3,1000,2026-03-03,\"ring, then wait\"
";
