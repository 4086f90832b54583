//! Binds text to a statement without SQLite copying it.
//!
//! This is the crate's only `unsafe`. rusqlite's safe calls always copy, and with the allocations that
//! brings, long statements do not pay: together, about a tenth of an import's time.

use std::marker::PhantomData;

use rusqlite::types::Assign;
use rusqlite::{Statement, ToSql, ffi};

/// A statement that may point into text that lives for `'text`.
pub(crate) struct Borrower<'a, 'c, 'text> {
    statement: &'a mut Statement<'c>,
    /// Invariant, so that it cannot be narrowed to accept text that lives less long.
    text: PhantomData<fn(&'text str) -> &'text str>,
}

/// Lets `work` bind and run the statement, and then unbinds everything, also after a panic.
pub(crate) fn lend<'c, 'text, T>(
    statement: &mut Statement<'c>,
    work: impl FnOnce(&mut Borrower<'_, 'c, 'text>) -> T,
) -> T {
    work(&mut Borrower { statement, text: PhantomData })
}

impl<'c, 'text> Borrower<'_, 'c, 'text> {
    #[inline(always)]
    pub fn bind_text(&mut self, number: usize, text: &'text str) -> rusqlite::Result<()> {
        self.statement.raw_bind_parameter(number, Lent(text))
    }

    /// For binding copies, and for running it. It must not be swapped for another.
    #[inline(always)]
    pub fn statement(&mut self) -> &mut Statement<'c> {
        self.statement
    }
}

impl Drop for Borrower<'_, '_, '_> {
    fn drop(&mut self) {
        self.statement.clear_bindings();
    }
}

struct Lent<'text>(&'text str);

impl ToSql for Lent<'_> {
    #[inline(always)]
    #[expect(unsafe_code, reason = "measured; see the top of the file")]
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        // SAFETY: `SQLITE_STATIC` needs the text to stay valid until the parameter is bound anew.
        // Only `Borrower::bind_text` makes a `Lent`, of text that outlives the call of `lend`, and
        // `lend` owns the `Borrower`, whose drop rebinds every parameter to NULL.
        unsafe { assign.assign_text(self.0, ffi::SQLITE_STATIC()) }
    }
}
