//! A failed write to PostgreSQL, and what the error's context tells of the row and column at fault.

use postgres::error::SqlState;

use crate::database::postgresql::explain;
use crate::{Error, RecordError};

pub(super) struct Rejection {
    pub error: Error,
    /// The row that is probably at fault. A wrong guess only costs time.
    pub suspect: Option<usize>,
    /// The suspect is no guess, and need not be sent alone to prove it.
    pub is_certain: bool,
    /// The constraint that the row broke.
    pub constraint: Option<String>,
    /// Such as `COPY orders, line 7, column id` or `unnamed portal parameter $2`, in the server's language.
    bad_value_at: Option<String>,
}

impl Rejection {
    pub fn at(suspect: usize, error: Error) -> Self {
        Self { suspect: Some(suspect), ..error.into() }
    }

    pub fn of_copy(error: postgres::Error, table: &str) -> Self {
        let after_name = place(&error).and_then(|place| place.split_once(table));
        let suspect = after_name.and_then(|(_, rest)| first_index(rest));
        // A trigger's error has context of its own, whose numbers are not rows. A deferred check has none.
        let is_certain = error.as_db_error().is_some_and(|error| {
            error.routine() == Some("_bt_check_unique")
                && error.where_().is_some_and(|all| all.starts_with("COPY ") && !all.contains('\n'))
        });
        Self { suspect, is_certain, ..error.into() }
    }

    /// Which of a lone row's columns the server could not read.
    pub fn column(&self, names: &[String]) -> Option<usize> {
        let place = self.bad_value_at.as_ref()?;
        let named =
            (0..names.len()).filter(|&index| place.ends_with(&format!(" {}", names[index])));
        let numbered =
            || first_index(place.split_once('$')?.1).filter(|&index| index < names.len());
        named.max_by_key(|&index| names[index].len()).or_else(numbered)
    }
}

/// The outermost context, without the value that it may quote.
fn place(error: &postgres::Error) -> Option<&str> {
    let context = error.as_db_error()?.where_()?;
    context.split(": ").next()?.lines().last()
}

/// The first number in the text, which counts from 1, as an index.
fn first_index(text: &str) -> Option<usize> {
    let digits = text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?;
    digits.parse::<usize>().ok()?.checked_sub(1)
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self { error, suspect: None, is_certain: false, constraint: None, bad_value_at: None }
    }
}

impl From<postgres::Error> for Rejection {
    fn from(error: postgres::Error) -> Self {
        let is_bad_value = error.code().is_some_and(|code| code.code().starts_with("22"));
        let bad_value_at = place(&error).filter(|_| is_bad_value).map(str::to_owned);
        let constraint =
            error.as_db_error().and_then(|error| error.constraint()).map(str::to_owned);
        let error = if error.code() == Some(&SqlState::CARDINALITY_VIOLATION) {
            // An upsert cannot change one row twice in a statement. Narrowing down parts the two items.
            RecordError::Refused(explain(error).to_string()).into()
        } else {
            explain(error)
        };
        Self { error, suspect: None, is_certain: false, constraint, bad_value_at }
    }
}
