//! Honours `PRAGMA foreign_keys = OFF` for one transaction. Inside a transaction SQLite ignores it
//! without a word, and the `DROP TABLE` of a rebuild then deletes the rows that refer to the table.

use std::cell::Cell;

use super::SqliteConnection;
use super::syntax::RULES;
use crate::database::driver::RawConnection;
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct ForeignKeys {
    /// While the keys are off: the number of rows that had no parent before.
    orphans_before: Cell<Option<u64>>,
    /// The last statement about the keys has turned them off.
    is_left_off: Cell<bool>,
}

const REMEDY: &str = "Begin a step with it, and end that same step with `PRAGMA foreign_keys = ON`";

impl ForeignKeys {
    /// Turns the keys off if these statements ask for it, or fails if it is too late for that.
    pub fn follow(&self, sql: &str, driver: &SqliteConnection) -> Result<()> {
        // Most calls are of one plain statement, once for each item.
        if !sql.trim_end().trim_end_matches(';').contains(';')
            && !RULES.starts_with(sql, &["PRAGMA"])
        {
            return Ok(());
        }
        let mut is_in_time = driver.has_ended();
        for statement in Vec::from_iter(RULES.words(sql)).split(|word| *word == ";") {
            let [first, setting @ ..] = statement else { continue };
            if !first.eq_ignore_ascii_case("PRAGMA") {
                is_in_time = false;
                continue;
            }
            let Some(is_off) = turns_off(setting) else { continue };
            self.is_left_off.set(is_off);
            match is_off && self.orphans_before.get().is_none() {
                false => {}
                true if is_in_time => {
                    // A key that names no proper parent cannot be checked, and may be what is being mended.
                    self.orphans_before.set(Some(orphans(driver).map_or(0, |(count, _)| count)));
                    driver.execute_batch("PRAGMA foreign_keys = OFF")?;
                }
                true => {
                    return Err(Error::new(
                        "SQLite ignores `PRAGMA foreign_keys = OFF` unless it is the first statement of a transaction",
                    )
                    .advise(REMEDY));
                }
            }
        }
        Ok(())
    }

    /// Fails if the transaction has left the keys off, or more rows without a parent.
    pub fn check(&self, driver: &SqliteConnection) -> Result<()> {
        let Some(before) = self.orphans_before.get() else { return Ok(()) };
        // Whoever leaves them off may count on that in a later step, where they are on again.
        if self.is_left_off.get() {
            return Err(Error::new(
                "`PRAGMA foreign_keys = OFF` holds for one transaction, so all the statements that need it must be there",
            )
            .advise(REMEDY));
        }
        match orphans(driver)? {
            (now, tables) if now > before => Err(Error::new(format!(
                "with foreign keys off, these statements would leave {} more rows of {tables} without a \
                 parent, so none of them took effect. Keep the parents, or delete those rows too",
                now - before
            ))),
            _ => Ok(()),
        }
    }

    /// Call it once the transaction has ended.
    pub fn restore(&self, driver: &SqliteConnection) -> Result<()> {
        match self.orphans_before.take() {
            Some(_) => driver.execute_batch("PRAGMA foreign_keys = ON"),
            None => Ok(()),
        }
    }
}

/// `None` for any other pragma. SQLite takes any value for "off" that it does not know for "on".
fn turns_off(setting: &[&str]) -> Option<bool> {
    let ([_, ".", name, _, value, ..] | [name, _, value, ..]) = setting else { return None };
    let value = unquoted(value);
    let is_on = ["on", "yes", "true"].iter().any(|on| on.eq_ignore_ascii_case(value))
        || value.parse::<u8>().is_ok_and(|number| number > 0);
    unquoted(name).eq_ignore_ascii_case("foreign_keys").then_some(!is_on)
}

/// A name or value without its quotes.
pub(super) fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '\'', '`', '[', ']'])
}

/// The number of rows without a parent, and their tables.
fn orphans(driver: &SqliteConnection) -> Result<(u64, String)> {
    let sql = r#"SELECT count(*), coalesce(group_concat(DISTINCT "table"), '') FROM pragma_foreign_key_check"#;
    driver.call(|native| {
        native.query_row(sql, (), |row| Ok((row.get::<_, i64>(0)?.unsigned_abs(), row.get(1)?)))
    })
}
