//! Orders with bad rows for every stage, and a table that would take a row twice.

use std::ops::RangeInclusive;

use batch_tests::program::Program;

pub const HEADER: &str = "id,customer,email,country,quantity,unit_cents,ordered_on,note\n";
pub const SKIP_ALL: &str = "--max-skips 1000000000";

#[derive(PartialEq)]
enum Fate {
    Unreadable,
    Filtered,
    BadEmail,
    RefusedByTable,
    Written,
}

fn fate(id: u64) -> Fate {
    match id % 211 {
        17 => Fate::Unreadable,
        60 | 61 => Fate::Filtered,
        100 => Fate::BadEmail,
        150 | 151 | 190 => Fate::RefusedByTable,
        _ => Fate::Written,
    }
}

pub fn csv(ids: RangeInclusive<u64>) -> String {
    let row = |id| {
        let (at, quantity, cents) = match fate(id) {
            Fate::Unreadable => ('@', "many", 100),
            Fate::Filtered => ('@', "0", 100),
            Fate::BadEmail => ('.', "1", 100),
            Fate::RefusedByTable => ('@', "1", -1),
            Fate::Written => ('@', "3", id as i64 * 7919 % 100_000),
        };
        let note = ["", "\"two\nlines, \"\"quoted\"\"\"", "<&>"][id as usize % 3];
        format!("{id},Zoë {id},u{id}{at}example.com,de,{quantity},{cents},2026-03-01,{note}\n")
    };
    HEADER.to_owned() + &ids.map(row).collect::<String>()
}

pub fn create_table(program: &Program) {
    program.execute(
        "CREATE TABLE orders (id BIGINT, customer TEXT, email TEXT, country TEXT, quantity BIGINT,
             unit_cents BIGINT CHECK (unit_cents >= 0), total_cents BIGINT, ordered_on TEXT, note TEXT)",
    );
}

/// Each row as one text, by id.
pub fn rows(program: &Program) -> Vec<String> {
    program.query(
        "SELECT concat_ws('|', id, customer, email, country, quantity, unit_cents, total_cents,
                          ordered_on, note) FROM orders ORDER BY id",
    )
}

/// Read, written, filtered and skipped, for an import of the orders up to `last`.
pub fn expected_counts(last: u64) -> [u64; 4] {
    let count = |wanted| (1..=last).filter(|id| fate(*id) == wanted).count() as u64;
    let (written, filtered) = (count(Fate::Written), count(Fate::Filtered));
    [last, written, filtered, last - written - filtered]
}

#[track_caller]
pub fn assert_each_is_stored_once(program: &Program, last: u64) {
    let expected = (1..=last).filter(|id| fate(*id) == Fate::Written);
    let stored = program.query::<u64>("SELECT id FROM orders ORDER BY id");
    assert!(stored.iter().copied().eq(expected), "{} rows of {last} orders", stored.len());
}
