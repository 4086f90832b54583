//! A query's key, and the statements that page through the query by it.

use serde::{Deserialize, Serialize};

use crate::database::Connection;
use crate::record::{Row, Rows, Value};
use crate::{Error, Result};

/// One column of a key, as a checkpoint keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum KeyPart {
    Integer(i64),
    /// The bits, since JSON has no infinity.
    Real(u64),
    Text(String),
    Bytes(Vec<u8>),
}

impl KeyPart {
    fn new(value: Value<'_>) -> Self {
        match value {
            Value::Bool(value) => Self::Integer(value.into()),
            Value::Integer(number) => Self::Integer(number),
            Value::Real(number) => Self::Real(number.to_bits()),
            Value::Bytes(bytes) => Self::Bytes(bytes.to_vec()),
            other => Self::Text(other.to_string()),
        }
    }

    fn value(&self) -> Value<'_> {
        match self {
            Self::Integer(number) => Value::Integer(*number),
            Self::Real(bits) => Value::Real(f64::from_bits(*bits)),
            Self::Text(text) => Value::Text(text),
            Self::Bytes(bytes) => Value::Bytes(bytes),
        }
    }
}

/// Whether two values of a key are equal, as 2 and 2.0 are to the database.
#[inline]
fn is_same(one: Value<'_>, other: Value<'_>) -> bool {
    fn shortest(digits: &str) -> &str {
        if digits.contains('.') {
            digits.trim_end_matches('0').trim_end_matches('.')
        } else {
            digits
        }
    }
    match (one, other) {
        (Value::Integer(one), Value::Integer(other)) => one == other,
        (Value::Number(one), Value::Number(other)) => shortest(one) == shortest(other),
        (Value::Integer(whole), Value::Number(digits))
        | (Value::Number(digits), Value::Integer(whole)) => shortest(digits).parse() == Ok(whole),
        (Value::Integer(whole), Value::Real(real)) | (Value::Real(real), Value::Integer(whole)) => {
            real.fract() == 0.0 && real as i128 == i128::from(whole)
        }
        _ => one == other,
    }
}

/// A query, and the columns that tell its rows apart.
#[derive(Clone, Debug)]
pub(super) struct KeyedQuery {
    pub sql: String,
    pub parameters: Row,
    pub key: Vec<String>,
}

impl KeyedQuery {
    /// The highest key, or none if there is no row. Fails if paging by this key would lose rows.
    pub fn survey(&self, connection: &Connection) -> Result<Option<Vec<KeyPart>>> {
        if self.key.is_empty() {
            return Err(Error::new("a query needs a key: the columns that tell its rows apart"));
        }
        let key = self.columns(connection);
        let first = |clauses: String| {
            let mut rows = Rows::with_budget(usize::MAX);
            let sql = format!("SELECT {} FROM {} {clauses} LIMIT 1", key.join(", "), self.source());
            connection.fetch(&sql, &self.parameters, &mut rows)?;
            let columns: Vec<_> = (0..self.key.len()).collect();
            (!rows.is_empty()).then(|| self.key_at(&rows, 0, &columns)).transpose()
        };
        if first(format!("WHERE {} IS NULL", key.join(" IS NULL OR ")))?.is_some() {
            return Err(Error::new(format!(
                "the query's key ({}) is NULL in some rows, which could not be resumed. Choose a key that is never NULL, or leave those rows out",
                self.key.join(", ")
            )));
        }
        let highest = first(format!("ORDER BY {} DESC", key.join(" DESC, ")))?;
        // The reader notices equal numbers as it goes. Only the database knows whether `a` equals `A`.
        if highest.iter().flatten().any(|part| !matches!(part, KeyPart::Integer(_)))
            && let Some(repeated) =
                first(format!("GROUP BY {} HAVING count(*) > 1", key.join(", ")))?
        {
            return Err(self.repeated(&repeated));
        }
        Ok(highest)
    }

    /// Fetches up to `limit` rows, in order, whose keys lie above `after` and not above `highest`.
    pub fn fetch(
        &self,
        connection: &Connection,
        after: Option<&[KeyPart]>,
        highest: &[KeyPart],
        limit: usize,
        rows: &mut Rows,
    ) -> Result<()> {
        let mut parameters = self.parameters.clone();
        // One statement cannot have both kinds of placeholder.
        let is_numbered = !parameters.is_empty() && parameters.name(0).is_none();
        let mut bind = |value: Value<'_>| {
            let number = parameters.len() + 1;
            let name = format!("_batch_{number}");
            parameters.push((!is_numbered).then_some(&name), value);
            if is_numbered { format!("${number}") } else { format!(":{name}") }
        };
        let key = self.columns(connection);
        let mut compare = |operator: &str, parts: &[KeyPart]| {
            let placeholders: Vec<_> = parts.iter().map(|part| bind(part.value())).collect();
            connection.syntax().compare_key(&key, operator, &placeholders)
        };
        let mut condition = compare("<=", highest);
        if let Some(after) = after {
            condition += &format!(" AND {}", compare(">", after));
        }
        let key = key.join(", ");
        let limit = bind(Value::Integer(i64::try_from(limit).unwrap_or(i64::MAX)));
        let sql = format!(
            "SELECT * FROM {} WHERE {condition} ORDER BY {key} LIMIT {limit}",
            self.source()
        );
        connection.fetch(&sql, &parameters, rows)
    }

    /// Where the key's columns are in a page.
    pub fn columns_in(&self, rows: &Rows) -> Result<Vec<usize>> {
        let position = |name: &String| {
            let exact = rows.columns().iter().position(|column| column == name);
            let found = exact.or_else(|| {
                rows.columns().iter().position(|column| column.eq_ignore_ascii_case(name))
            });
            found.ok_or_else(|| {
                Error::new(format!("the query does not select its key column `{name}`"))
            })
        };
        self.key.iter().map(position).collect()
    }

    pub fn key_at(&self, rows: &Rows, row: usize, columns: &[usize]) -> Result<Vec<KeyPart>> {
        let part = |&column: &usize| match rows.get(row, column) {
            value if rows.is_invalid_text(row, column) => Err(Error::new(format!(
                "the key column `{}` holds text that is not UTF-8: {value}. Mend it, or choose another key",
                rows.columns()[column]
            ))),
            value => Ok(KeyPart::new(value)),
        };
        columns.iter().map(part).collect()
    }

    /// Fails unless each row of a page has a key of its own that a checkpoint can hold.
    pub fn check_keys(&self, rows: &Rows, columns: &[usize]) -> Result<()> {
        for row in 0..rows.len() {
            let same = |&column: &usize| is_same(rows.get(row - 1, column), rows.get(row, column));
            if row > 0 && columns.iter().all(same) {
                return Err(self.repeated(&self.key_at(rows, row, columns)?));
            }
        }
        let in_key = |index: &&usize| columns.contains(&(*index % rows.columns().len()));
        rows.invalid_text().iter().filter(in_key).try_for_each(|index| {
            self.key_at(rows, index / rows.columns().len(), columns).map(drop)
        })
    }

    fn repeated(&self, key: &[KeyPart]) -> Error {
        let values: Vec<_> = key.iter().map(|part| part.value().to_string()).collect();
        Error::new(format!(
            "the query's key ({}) is not unique: several rows have ({}). Add a column that tells them apart",
            self.key.join(", "),
            values.join(", ")
        ))
    }

    /// The line breaks end a comment in the query.
    fn source(&self) -> String {
        format!(
            "(\n{}\n) AS _batch_query",
            self.sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace())
        )
    }

    /// Qualified, or SQLite would read the name of a missing column as text.
    fn columns(&self, connection: &Connection) -> Vec<String> {
        let qualify = |name: &String| format!("_batch_query.{}", connection.rules().quote(name));
        self.key.iter().map(qualify).collect()
    }
}
