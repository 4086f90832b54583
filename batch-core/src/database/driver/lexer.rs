//! Just enough reading of SQL to find its placeholders, and the start of each statement.

use super::SyntaxRules;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token {
    /// White space or a comment.
    Blank,
    Numbered,
    Named,
    Other,
}

impl SyntaxRules {
    /// The names, values and signs of SQL, without the white space and comments.
    pub fn words<'a>(&self, sql: &'a str) -> impl Iterator<Item = &'a str> {
        self.tokens(sql).filter(|(token, _)| *token != Token::Blank).map(|(_, text)| text)
    }

    /// Whether the first word is one of these, in any case.
    pub fn starts_with(&self, sql: &str, words: &[&str]) -> bool {
        self.words(sql).next().is_some_and(|first| is_among(first, words))
    }

    /// The verb of an `INSERT`, `REPLACE`, `UPDATE` or `DELETE`, and its table without the schema, as written.
    pub fn change<'a>(&self, sql: &'a str) -> Option<(&'a str, &'a str)> {
        const CHANGES: [&str; 4] = ["INSERT", "REPLACE", "UPDATE", "DELETE"];
        // What is in parentheses before the verb belongs to a `WITH`.
        let mut depth = 0;
        let mut outer = self.words(sql).filter(|word| {
            depth += i32::from(*word == "(") - i32::from(*word == ")");
            depth == 0
        });
        let mut verb = outer.next()?;
        if is_among(verb, &["WITH"]) {
            verb = outer
                .find(|word| is_among(word, &CHANGES) || is_among(word, &["SELECT", "MERGE"]))?;
        }
        let rest: Vec<_> = outer.collect();
        let rest = match &rest[..] {
            [or, _rule, rest @ ..] if is_among(or, &["OR"]) => rest,
            rest => rest,
        };
        let start = rest.iter().position(|word| !is_among(word, &["INTO", "FROM", "ONLY"]))?;
        let ([_, ".", table, ..] | [table, ..]) = rest[start..] else { return None };
        is_among(verb, &CHANGES).then_some((verb, table))
    }

    /// Whether any part of this SQL inserts, updates or deletes. What a function does cannot be seen.
    pub(crate) fn changes_rows(&self, sql: &str) -> bool {
        let before = std::iter::once("").chain(self.words(sql));
        self.words(sql).zip(before).any(|(word, before)| {
            // Elsewhere these words name a column or a function, or lock rows as in `FOR UPDATE`.
            let may_begin = matches!(before, "" | ";" | "(" | ")");
            may_begin && is_among(word, &["INSERT", "UPDATE", "DELETE", "TRUNCATE"])
                || is_among(before, &["REPLACE", "MERGE"]) && is_among(word, &["INTO"])
        })
    }

    /// Whether one of the statements commits, or rolls back further than to a savepoint.
    pub(crate) fn ends_transaction(&self, sql: &str) -> bool {
        let words: Vec<_> = self.words(sql).collect();
        // The body of a trigger or function has semicolons too, and an `END` of its own.
        let mut is_in_body = false;
        words.split(|word| *word == ";").filter_map(<[_]>::split_first).any(|(first, rest)| {
            match first.to_ascii_uppercase().as_str() {
                "COMMIT" | "ABORT" => true,
                "ROLLBACK" => !is_among("TO", rest),
                "END" => !std::mem::take(&mut is_in_body),
                _ => {
                    is_in_body |= is_among("BEGIN", rest);
                    false
                }
            }
        })
    }

    pub(super) fn tokens<'a>(&self, sql: &'a str) -> impl Iterator<Item = (Token, &'a str)> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let (before, rest) = sql.split_at(start);
            let (token, length) = self.token(before, rest)?;
            start += length;
            Some((token, &rest[..length]))
        })
    }

    fn token(&self, before: &str, rest: &str) -> Option<(Token, usize)> {
        let through = |from: usize, end: &str| {
            rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
        };
        let run = |from: usize, wanted: fn(char) -> bool| {
            rest[from..].find(|c| !wanted(c)).map_or(rest.len(), |at| from + at)
        };
        let mut characters = rest.chars();
        Some(match (characters.next()?, characters.next().unwrap_or(' ')) {
            ('-', '-') => (Token::Blank, through(2, "\n")),
            ('#', _) if self.hash_comments => (Token::Blank, through(1, "\n")),
            ('/', '*') if self.nested_comments => (Token::Blank, nested_comment(rest)),
            ('/', '*') => (Token::Blank, through(2, "*/")),
            ('E' | 'e', '\'') if self.postgres_strings => (Token::Other, escaped_string(rest, 1)),
            ('\'' | '"', _) if self.backslash_escapes => (Token::Other, escaped_string(rest, 0)),
            ('\'' | '"', _) => (Token::Other, through(1, &rest[..1])),
            ('`', _) if self.backtick_names => (Token::Other, through(1, "`")),
            ('[', _) if self.bracket_names => (Token::Other, through(1, "]")),
            ('$', '0'..='9') => (Token::Numbered, run(1, |c| c.is_ascii_digit())),
            ('$', _) if self.postgres_strings && rest[run(1, is_word)..].starts_with('$') => {
                let tag = run(1, is_word) + 1;
                (Token::Other, through(tag, &rest[..tag]))
            }
            (':', ':') => (Token::Other, 2),
            // After a word, the colon is that of an array slice.
            (':', next) if (next.is_alphabetic() || next == '_') && !before.ends_with(is_word) => {
                (Token::Named, run(1, is_word))
            }
            (first, _) if is_word(first) => (Token::Other, run(0, |c| is_word(c) || c == '$')),
            (first, _) if first.is_whitespace() => (Token::Blank, run(0, char::is_whitespace)),
            (first, _) => (Token::Other, first.len_utf8()),
        })
    }
}

fn is_among(word: &str, all: &[&str]) -> bool {
    all.iter().any(|one| one.eq_ignore_ascii_case(word))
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

/// The string opens with the quote at `start`.
fn escaped_string(text: &str, start: usize) -> usize {
    let (quote, mut at) = (text.as_bytes()[start], start + 1);
    while at < text.len() {
        match text.as_bytes()[at..] {
            [b'\\', ..] => at += 2,
            [one, two, ..] if [one, two] == [quote; 2] => at += 2,
            [one, ..] if one == quote => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::super::{PostgresSyntax, Syntax, Translation};
    use super::*;
    use crate::database::Database;

    #[test]
    fn placeholders_in_quotes_and_comments_are_text() {
        let sql = r#"SELECT ':a', ":b", E'\':c', $x$ :d $x$, t[1:e], :f::int /* /* :g */ :h */, :i, :f -- :j"#;
        let translation = Translation::of(sql, PostgresSyntax.rules()).unwrap();
        assert_eq!(translation.names, ["f", "i"]);
        assert_eq!(translation.sql, sql.replace(":f", "$1").replace(" :i", " $2"));
        let of = |sql, rules| Translation::of(sql, rules).unwrap().sql;
        let sqlite = *Database::in_memory().rules();
        assert_eq!(of("SELECT [$1], `:a`, $2, $1", &sqlite), "SELECT [$1], `:a`, ?2, ?1");
        let mysql =
            SyntaxRules { backslash_escapes: true, hash_comments: true, ..SyntaxRules::STANDARD };
        assert_eq!(of(r"SELECT '\':a', :b, :b # :c", &mysql), r"SELECT '\':a', ?, ? # :c");
    }

    #[test]
    fn the_changed_table_is_found() {
        let of = |sql| SyntaxRules { bracket_names: true, ..SyntaxRules::STANDARD }.change(sql);
        let update = "with n (a) as (delete from x) update or fail main.\"t\" set a = 1";
        assert_eq!(of(update), Some(("update", "\"t\"")));
        let upsert = "INSERT INTO [t] (a) VALUES (1) ON CONFLICT DO UPDATE SET a = 2";
        assert_eq!(of(upsert), Some(("INSERT", "[t]")));
        assert_eq!(of("WITH n AS (SELECT 1) SELECT * FROM t FOR UPDATE OF t"), None);
    }

    #[test]
    fn a_name_or_a_lock_is_no_change_of_rows() {
        let connection = crate::database::Database::in_memory().connect().unwrap();
        let changes = |sql| connection.rules().changes_rows(sql);
        assert!(changes("WITH gone AS (delete FROM t RETURNING id) SELECT id FROM gone"));
        assert!(changes("REPLACE INTO seen VALUES (1)") && changes("SELECT 1; TRUNCATE t"));
        assert!(!changes("SELECT merge, t.update, (replace(a, b, c)) FROM t"));
        assert!(!changes("SELECT 'delete', \"update\" FROM t FOR NO KEY UPDATE -- insert"));
    }

    #[test]
    fn only_a_statement_counts_as_a_commit() {
        let ends = |sql| PostgresSyntax.rules().ends_transaction(sql);
        assert!(ends("DELETE FROM t; -- done\n commit"));
        assert!(!ends("CREATE TEMP TABLE t (a text DEFAULT '; COMMIT') ON COMMIT DROP"));
    }
}
