//! Binds values to a statement, and text without SQLite copying it.
//!
//! That is the crate's only `unsafe`. rusqlite's safe calls always copy, and with the allocations that
//! brings, long statements do not pay: together, about a tenth of an import's time.

use std::marker::PhantomData;

use rusqlite::types::{Assign, Null};
use rusqlite::{Statement, ToSql, ffi};

use crate::record::Value;

/// A statement that may point into text that lives for `'text`. Neither the statement nor anything
/// that leads to it gets out, so it cannot be swapped for another, or run after the text has gone.
pub(super) struct Binder<'a, 'c, 'text> {
    statement: &'a mut Statement<'c>,
    /// Invariant, so that it cannot be narrowed to accept text that lives less long.
    text: PhantomData<fn(&'text str) -> &'text str>,
}

/// Lets `work` bind and run the statement, and then unbinds everything, also after a panic.
///
/// `work` can be given no second `Binder` of the same type to swap with, as it must accept any `'a`.
pub(super) fn with_binder<'c, 'text, T>(
    statement: &mut Statement<'c>,
    work: impl for<'a> FnOnce(&mut Binder<'a, 'c, 'text>) -> T,
) -> T {
    work(&mut Binder { statement, text: PhantomData })
}

impl<'text> Binder<'_, '_, 'text> {
    #[inline(always)]
    pub fn bind_borrowed(&mut self, number: usize, text: &'text str) -> Result<(), &'static str> {
        let bound = self.statement.raw_bind_parameter(number, Borrowed(text));
        bound.map_err(|_| "it is too large for SQLite")
    }

    #[inline(always)]
    pub fn bind(&mut self, number: usize, value: Value<'_>) -> Result<(), &'static str> {
        bind(self.statement, number, value)
    }

    /// Runs it, up to the first text that it returns.
    pub fn run(&mut self) -> rusqlite::Result<Option<String>> {
        let mut returned = self.statement.raw_query().mapped(|row| row.get::<_, Option<String>>(0));
        returned.find_map(Result::transpose).transpose()
    }
}

impl Drop for Binder<'_, '_, '_> {
    fn drop(&mut self) {
        self.statement.clear_bindings();
    }
}

/// Binds the placeholder with this number, or says why SQLite cannot hold the value.
#[inline(always)]
pub(super) fn bind(
    statement: &mut Statement<'_>,
    number: usize,
    value: Value<'_>,
) -> Result<(), &'static str> {
    match value {
        Value::Null => statement.raw_bind_parameter(number, Null),
        Value::Bool(value) => statement.raw_bind_parameter(number, value),
        Value::Integer(value) => statement.raw_bind_parameter(number, value),
        Value::Real(value) if value.is_nan() => return Err("SQLite would store it as NULL"),
        Value::Real(value) => statement.raw_bind_parameter(number, value),
        Value::Number(_) => {
            return Err("SQLite's integers end at 64 signed bits. Store it as text");
        }
        Value::Text(text) | Value::Json(text) => statement.raw_bind_parameter(number, text),
        Value::Bytes(bytes) => statement.raw_bind_parameter(number, bytes),
    }
    .map_err(|_| "it is too large for SQLite")
}

struct Borrowed<'text>(&'text str);

impl ToSql for Borrowed<'_> {
    #[inline(always)]
    #[expect(unsafe_code, reason = "measured; see the top of the file")]
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        // SAFETY: `SQLITE_STATIC` needs the text to stay valid until the parameter is bound anew.
        // Only `Binder::bind_borrowed` makes a `Borrowed`, of text that outlives the call of
        // `with_binder`. That owns the `Binder`, whose drop rebinds every parameter to NULL.
        unsafe { assign.assign_text(self.0, ffi::SQLITE_STATIC()) }
    }
}
