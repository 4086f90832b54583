//! Seeded inputs, made on first use.

use std::path::Path;

use anyhow::Result;
use batch_core::prelude::*;
use batch_examples::orders::Order;
use serde::{Deserialize, Serialize};

use crate::plain;
use crate::race::Bench;

const FIRST_NAMES: [&str; 8] =
    ["Ada", "Søren", "Wei", "Mikhail", "Amélie", "Tariq", "Yuki", "Inês"];
const LAST_NAMES: [&str; 8] =
    ["Ng", "Schröder", "Okafor", "D'Arcy", "Rossi", "Núñez", "Kowalski", "Sato"];
const NOTES: [&str; 7] = [
    "",
    "",
    "",
    "no invoice",
    "back gate, code at desk",
    "the 15\" model",
    "phone on the way over",
];

/// The same order for the same id. One in 50 is empty.
pub fn order(id: i64) -> Order {
    let mut random = fastrand::Rng::with_seed(id as u64);
    Order {
        id,
        customer: [FIRST_NAMES[random.usize(..8)], " ", LAST_NAMES[random.usize(..8)]].concat(),
        email: format!("user{}@example.com", random.u32(..1_000_000)),
        country: ["de", "fr", "us", "jp", "br", "in"][random.usize(..6)].into(),
        quantity: random.i64(0..50),
        unit_cents: random.i64(100..100_000),
        ordered_on: Date::constant(2026, random.i8(1..=12), random.i8(1..=28)),
        note: NOTES[random.usize(..7)].into(),
    }
}

#[derive(FixedLayout, Serialize, Deserialize)]
pub struct Fixed {
    #[fixed(at = 1..=10)]
    pub id: i64,
    #[fixed(at = 11..=30)]
    pub customer: String,
    #[fixed(at = 31..=55)]
    pub email: String,
    #[fixed(at = 56..=62)]
    pub unit_cents: i64,
}

impl From<Order> for Fixed {
    fn from(Order { id, customer, email, unit_cents, .. }: Order) -> Self {
        Self { id, customer, email, unit_cents }
    }
}

macro_rules! wide {
    ($($number:ident $text:ident)*) => {
        /// Sixty columns.
        #[derive(Serialize, Deserialize)]
        pub struct Wide {
            $($number: i64, $text: String,)*
        }

        impl Wide {
            pub const COLUMNS: &str = concat!($(stringify!($number), " INTEGER, ", stringify!($text), " TEXT, ",)*);

            pub fn new(id: i64) -> Self {
                let mut random = fastrand::Rng::with_seed(id as u64);
                Self { $($number: random.i64(..100_000).rem_euclid(100_000), $text: LAST_NAMES[random.usize(..8)].into(),)* }
            }

            pub fn values(&self) -> [&dyn batch_core::database::rusqlite::ToSql; 60] {
                [$(&self.$number, &self.$text,)*]
            }
        }
    };
}

wide!(a0 b0 a1 b1 a2 b2 a3 b3 a4 b4 a5 b5 a6 b6 a7 b7 a8 b8 a9 b9 c0 d0 c1 d1 c2 d2 c3 d3 c4 d4 c5 d5 c6 d6 c7 d7 c8 d8 c9 d9 e0 f0 e1 f1 e2 f2 e3 f3 e4 f4 e5 f5 e6 f6 e7 f7 e8 f8 e9 f9);

impl Bench {
    /// The path of the input of this name, which `make` writes unless it is there.
    pub fn input(&self, name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<String> {
        let path = self.folder.path().join(name);
        if !path.exists() {
            make(&path)?;
        }
        Ok(path.display().to_string())
    }

    pub fn csv<T: Serialize>(
        &self,
        name: &str,
        rows: u64,
        row: impl Fn(i64) -> T,
    ) -> Result<String> {
        self.input(name, |path| plain::write_csv(path, (1..=rows as i64).map(row)))
    }

    /// The usual orders, in the format of the extension.
    pub fn orders(&self, extension: &str) -> Result<String> {
        self.input(&format!("orders.{extension}"), |path| plain::write(path, self.rows))
    }
}
