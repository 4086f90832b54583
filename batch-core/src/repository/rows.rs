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
    upsert(transaction, table, columns, &[], values)
}

/// The same, but a row that is there gets the new values in the `updated` columns.
pub(super) fn upsert(
    transaction: &Transaction,
    table: &str,
    columns: &str,
    updated: &[&str],
    values: impl Serialize,
) -> Result<()> {
    let row = format!("({})", placeholders(0, columns.split([',', ';']).count()));
    transaction.execute(&upsert_sql(transaction, table, columns, updated, &row), values).map(drop)
}

/// The statement for any `rows` of placeholders.
pub(super) fn upsert_sql(
    transaction: &Transaction,
    table: &str,
    columns: &str,
    updated: &[&str],
    rows: &str,
) -> String {
    let keys = columns.split_once(';').map_or(columns, |(keys, _)| keys);
    let [keys, columns] =
        [keys, columns].map(|list| Vec::from_iter(list.split([',', ';']).map(str::trim)));
    let syntax = transaction.connection().syntax();
    let (names, on_conflict) =
        (syntax.rules().quote_all(&columns), syntax.on_conflict(&columns, &keys, updated));
    format!("INSERT INTO {table} ({names}) VALUES {rows} {on_conflict}")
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
