//! What the employee jobs share: the record and its table.

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Employee {
    pub id: i64,
    pub first_name: String,
    pub last_name: String,
    pub email: String,
    pub department: Option<String>,
    pub hired_on: Date,
}

/// Creates `employees`, unless it exists.
#[step]
pub fn create_employees(transaction: &Transaction) -> batch_core::Result<()> {
    transaction.execute_batch(
        "CREATE TABLE IF NOT EXISTS employees (
             id BIGINT PRIMARY KEY, first_name TEXT NOT NULL, last_name TEXT NOT NULL,
             email TEXT NOT NULL, department TEXT, hired_on DATE NOT NULL)",
    )
}

/// Five employees, of whom the fourth has a bad email.
#[cfg(test)]
pub const SAMPLE: &str = include_str!("../data/employees.csv");
