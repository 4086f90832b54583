//! Just enough reading of SQL to find its placeholders, and the start of each statement.

use std::cell::RefCell;
use std::sync::Arc;

use super::Dialect;
use crate::{Error, Result};

/// A statement in the placeholder style of its database.
#[derive(Debug)]
pub(crate) struct Translation {
    pub sql: String,
    /// The `:name` that each number stands for; none if the statement was written with numbers.
    pub names: Vec<String>,
}

impl Translation {
    /// What to call the placeholder at this index.
    pub fn placeholder(&self, index: usize) -> String {
        self.names.get(index).cloned().unwrap_or_else(|| format!("${}", index + 1))
    }
}

/// Rewrites `:name` and `$1` as `?1` for SQLite, which would bind `$2, $1` in order of appearance,
/// and as `$1` for PostgreSQL.
pub(crate) fn translate(sql: &str, dialect: Dialect) -> Result<Translation> {
    let sign = if dialect == Dialect::Sqlite { '?' } else { '$' };
    let mut translation = Translation { sql: String::with_capacity(sql.len()), names: Vec::new() };
    let mut numbered = false;
    for (kind, text) in tokens(sql, dialect) {
        match kind {
            Kind::Numbered => {
                numbered = true;
                translation.sql += &format!("{sign}{}", &text[1..]);
            }
            Kind::Named => {
                let names = &mut translation.names;
                let index = names.iter().position(|name| *name == text[1..]).unwrap_or_else(|| {
                    names.push(text[1..].to_owned());
                    names.len() - 1
                });
                translation.sql += &format!("{sign}{}", index + 1);
            }
            Kind::Blank | Kind::Other => translation.sql += text,
        }
    }
    if numbered && !translation.names.is_empty() {
        return Err(Error::new("the statement mixes `:name` and `$1` placeholders. Use one kind"));
    }
    Ok(translation)
}

/// Statements kept by their text. A program that builds its SQL cannot make this grow for ever, and
/// looking through so few, the latest first, costs less than hashing one.
pub(crate) struct Cache<T>(RefCell<Vec<(String, Arc<T>)>>);

impl<T> Cache<T> {
    pub const CAPACITY: usize = 64;

    pub fn new() -> Self {
        Self(RefCell::default())
    }

    pub fn get(&self, sql: &str, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some((_, found)) = self.0.borrow().iter().rfind(|(text, _)| text == sql) {
            return Ok(Arc::clone(found));
        }
        let made = Arc::new(make()?);
        let mut kept = self.0.borrow_mut();
        if kept.len() == Self::CAPACITY {
            kept.remove(0);
        }
        kept.push((sql.to_owned(), Arc::clone(&made)));
        Ok(made)
    }

    #[cfg(feature = "postgres")]
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }
}

/// Whether one of the statements commits, or rolls back further than to a savepoint.
pub(crate) fn ends_transaction(sql: &str, dialect: Dialect) -> bool {
    let words = words(sql, dialect);
    // The body of a trigger or function has semicolons too, and an `END` of its own.
    let mut is_in_body = false;
    words.split(|word| *word == ";").filter_map(<[_]>::split_first).any(|(first, rest)| {
        let has = |wanted: &str| rest.iter().any(|word| word.eq_ignore_ascii_case(wanted));
        match first.to_ascii_uppercase().as_str() {
            "COMMIT" | "ABORT" => true,
            "ROLLBACK" => !has("TO"),
            "END" => !std::mem::take(&mut is_in_body),
            _ => {
                is_in_body |= has("BEGIN");
                false
            }
        }
    })
}

/// The names, values and signs, without the white space and comments.
pub(crate) fn words(sql: &str, dialect: Dialect) -> Vec<&str> {
    tokens(sql, dialect).filter(|(kind, _)| *kind != Kind::Blank).map(|(_, text)| text).collect()
}

/// A name or value without its quotes.
pub(crate) fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '\'', '`', '[', ']'])
}

/// What an `INSERT`, `UPDATE` or `DELETE` does.
pub(crate) struct Change<'a> {
    pub is_update: bool,
    /// Without its schema.
    pub table: &'a str,
}

pub(crate) fn change(sql: &str, dialect: Dialect) -> Option<Change<'_>> {
    let is_among = |word: &str, all: &[&str]| all.iter().any(|one| one.eq_ignore_ascii_case(word));
    // What is in parentheses before the verb belongs to a `WITH`.
    let mut depth = 0;
    let mut outer = words(sql, dialect).into_iter().filter(|word| {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        depth == 0
    });
    const CHANGES: [&str; 4] = ["INSERT", "REPLACE", "UPDATE", "DELETE"];
    let mut verb = outer.next()?;
    if is_among(verb, &["WITH"]) {
        verb =
            outer.find(|word| is_among(word, &CHANGES) || is_among(word, &["SELECT", "MERGE"]))?;
    }
    let rest: Vec<_> = outer.collect();
    let rest = match &rest[..] {
        [or, _rule, rest @ ..] if is_among(or, &["OR"]) => rest,
        rest => rest,
    };
    let start = rest.iter().position(|word| !is_among(word, &["INTO", "FROM", "ONLY"]))?;
    let ([_, ".", table, ..] | [table, ..]) = rest[start..] else { return None };
    is_among(verb, &CHANGES)
        .then(|| Change { is_update: is_among(verb, &["UPDATE"]), table: unquoted(table) })
}

/// Whether the first word is one of these, in any case.
pub(crate) fn starts_with(sql: &str, dialect: Dialect, words: &[&str]) -> bool {
    let first = tokens(sql, dialect).find(|(kind, _)| *kind != Kind::Blank);
    first.is_some_and(|(_, first)| words.iter().any(|word| word.eq_ignore_ascii_case(first)))
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// White space or a comment.
    Blank,
    Numbered,
    Named,
    Other,
}

fn tokens(sql: &str, dialect: Dialect) -> impl Iterator<Item = (Kind, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (before, rest) = sql.split_at(start);
        let (kind, length) = token(before, rest, dialect)?;
        start += length;
        Some((kind, &rest[..length]))
    })
}

fn token(before: &str, rest: &str, dialect: Dialect) -> Option<(Kind, usize)> {
    let through = |from: usize, end: &str| {
        rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
    };
    let run = |from: usize, wanted: fn(char) -> bool| {
        rest[from..].find(|c| !wanted(c)).map_or(rest.len(), |at| from + at)
    };
    let postgres = dialect == Dialect::Postgres;
    let mut characters = rest.chars();
    Some(match (characters.next()?, characters.next().unwrap_or(' ')) {
        ('-', '-') => (Kind::Blank, through(2, "\n")),
        ('/', '*') if postgres => (Kind::Blank, nested_comment(rest)),
        ('/', '*') => (Kind::Blank, through(2, "*/")),
        ('E' | 'e', '\'') if postgres => (Kind::Other, escaped_string(rest)),
        ('\'' | '"', _) => (Kind::Other, through(1, &rest[..1])),
        ('`', _) if !postgres => (Kind::Other, through(1, "`")),
        ('[', _) if !postgres => (Kind::Other, through(1, "]")),
        ('$', '0'..='9') => (Kind::Numbered, run(1, |c| c.is_ascii_digit())),
        ('$', _) if postgres && rest[run(1, is_word)..].starts_with('$') => {
            let tag = run(1, is_word) + 1;
            (Kind::Other, through(tag, &rest[..tag]))
        }
        (':', ':') => (Kind::Other, 2),
        // After a word, the colon is that of an array slice.
        (':', next) if (next.is_alphabetic() || next == '_') && !before.ends_with(is_word) => {
            (Kind::Named, run(1, is_word))
        }
        (first, _) if is_word(first) => (Kind::Other, run(0, |c| is_word(c) || c == '$')),
        (first, _) if first.is_whitespace() => (Kind::Blank, run(0, char::is_whitespace)),
        (first, _) => (Kind::Other, first.len_utf8()),
    })
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn nested_comment(text: &str) -> usize {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 && at < text.len() {
        (depth, at) = match text.as_bytes()[at..] {
            [b'/', b'*', ..] => (depth + 1, at + 2),
            [b'*', b'/', ..] => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    at
}

fn escaped_string(text: &str) -> usize {
    let mut at = 2;
    while at < text.len() {
        match text.as_bytes()[at..] {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_in_quotes_and_comments_are_text() {
        let sql = r#"SELECT ':a', ":b", E'\':c', $x$ :d $x$, t[1:e], :f::int /* /* :g */ :h */, :i, :f -- :j"#;
        let translation = translate(sql, Dialect::Postgres).unwrap();
        assert_eq!(translation.names, ["f", "i"]);
        assert_eq!(translation.sql, sql.replace(":f", "$1").replace(" :i", " $2"));
        assert_eq!(
            translate("SELECT [$1], `:a`, $2, $1", Dialect::Sqlite).unwrap().sql,
            "SELECT [$1], `:a`, ?2, ?1"
        );
    }

    #[test]
    fn the_changed_table_is_found() {
        let of = |sql| change(sql, Dialect::Sqlite).map(|change| (change.is_update, change.table));
        assert_eq!(
            of("with n (a) as (delete from x) update or fail main.\"t\" set a = 1"),
            Some((true, "t"))
        );
        assert_eq!(
            of("INSERT INTO [t] (a) VALUES (1) ON CONFLICT DO UPDATE SET a = 2"),
            Some((false, "t"))
        );
        assert_eq!(of("WITH n AS (SELECT 1) SELECT * FROM t FOR UPDATE OF t"), None);
    }

    #[test]
    fn only_a_statement_counts_as_a_commit() {
        assert!(ends_transaction("DELETE FROM t; -- done\n commit", Dialect::Sqlite));
        assert!(!ends_transaction(
            "CREATE TEMP TABLE t (a text DEFAULT '; COMMIT') ON COMMIT DROP",
            Dialect::Postgres
        ));
    }
}
