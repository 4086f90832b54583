//! Statements on the `_batch_` tables whose form differs between databases.

use serde::Serialize;

use crate::Result;
use crate::database::Transaction;
use crate::database::driver::SyntaxRules;

/// Inserts one row, unless its key is taken. The columns are given as `key, key; other, other`.
pub(super) fn insert_new(
    transaction: &Transaction,
    table: &str,
    columns: &str,
    values: impl Serialize,
) -> Result<()> {
    let row = placeholders(0, names(columns).len());
    transaction.execute(&insert_sql(transaction, table, columns, &[], &row), values).map(drop)
}

/// The same, but a row that is there gets the new values.
pub(super) fn upsert(
    transaction: &Transaction,
    table: &str,
    columns: &str,
    values: impl Serialize,
) -> Result<()> {
    let updated = columns.split_once(';').map_or(Vec::new(), |(_, others)| names(others));
    let row = placeholders(0, names(columns).len());
    transaction.execute(&insert_sql(transaction, table, columns, &updated, &row), values).map(drop)
}

fn names(list: &str) -> Vec<&str> {
    list.split([',', ';']).map(str::trim).collect()
}

/// The statement for any `values`, which go between one pair of parentheses.
pub(super) fn insert_sql(
    transaction: &Transaction,
    table: &str,
    columns: &str,
    updated: &[&str],
    values: &str,
) -> String {
    let keys = columns.split_once(';').map_or(columns, |(keys, _)| keys);
    let (keys, columns) = (names(keys), names(columns));
    let syntax = transaction.connection().syntax();
    let (names, on_conflict) =
        (syntax.rules().quote_all(&columns), syntax.on_conflict(&columns, &keys, updated));
    format!("INSERT INTO {table} ({names}) VALUES ({values}) {on_conflict}")
}

/// `$3, $4` for two after two.
pub(super) fn placeholders(before: usize, count: usize) -> String {
    Vec::from_iter((1..=count).map(|number| format!("${}", before + number))).join(", ")
}

/// A list with an entry for each column of the counts, made from its quoted and its bare name.
/// `read` is a reserved word on some databases.
pub(super) fn each_count(rules: &SyntaxRules, entry: impl Fn(String, &str) -> String) -> String {
    let names = ["read", "written", "filtered", "skipped", "retried", "chunks"];
    names.map(|name| entry(rules.quote(name), name)).join(", ")
}
