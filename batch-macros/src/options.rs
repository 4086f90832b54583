//! The `key` and `key = value` lists inside attributes.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, Ident, Lit, LitStr, Result, Token};

/// What an attribute accepts: each key as an example of its use, such as `pure`, `chunk = 500` or
/// `retry(3, when!(_))`.
pub type Keys = &'static [&'static str];

const REPEATABLE: [&str; 2] = ["listener", "retry"];

/// The keys that an attribute was given.
#[derive(Default)]
pub struct Options(Vec<(Ident, Option<Expr>)>);

impl Options {
    pub fn parse(attribute: &str, keys: Keys, tokens: TokenStream) -> Result<Self> {
        let parser = |input: ParseStream| {
            let mut options = Self::default();
            while !input.is_empty() {
                options.parse_one(attribute, keys, input)?;
                if !input.is_empty() {
                    input.parse::<Token![,]>()?;
                }
            }
            Ok(options)
        };
        parser.parse2(tokens)
    }

    fn parse_one(&mut self, attribute: &str, keys: Keys, input: ParseStream) -> Result<()> {
        let all = || format!("`#[{attribute}]` takes {}", listed(keys));
        let key = Ident::parse_any(input)
            .map_err(|error| Error::new(error.span(), format!("expected an option: {}", all())))?;
        let fail = |message: String| Err(Error::new(key.span(), message));
        let Some(example) = keys.iter().find(|example| key == name_of(example)) else {
            return fail(match closest(&key.to_string(), keys.iter().map(|key| name_of(key))) {
                Some(meant) => format!("unknown option `{key}`. Did you mean `{meant}`?"),
                None => format!("unknown option `{key}`: {}", all()),
            });
        };
        if self.has(name_of(example)) && !REPEATABLE.contains(&name_of(example)) {
            return fail(format!("`{key}` is given twice. Remove one"));
        }
        let value = if *example == name_of(example) {
            if !input.is_empty() && !input.peek(Token![,]) {
                return fail(format!("`{key}` takes no value. Write `{key}` alone"));
            }
            None
        } else if example.contains('=') {
            if input.parse::<Option<Token![=]>>()?.is_none() {
                return fail(format!("`{key}` needs a value, as in `{example}`"));
            }
            Some(input.parse()?)
        } else {
            match input.parse() {
                Ok(Expr::Tuple(pair)) if pair.elems.len() == 2 => Some(Expr::Tuple(pair)),
                _ => return fail(format!("`{key}` takes two arguments, as in `{example}`")),
            }
        };
        self.0.push((key, value));
        Ok(())
    }

    /// The key's own token, if it was given.
    pub fn key(&self, name: &str) -> Option<&Ident> {
        self.0.iter().map(|(key, _)| key).find(|key| *key == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.key(name).is_some()
    }

    pub fn value(&self, name: &'static str) -> Option<&Expr> {
        self.values(name).next()
    }

    pub fn values(&self, name: &'static str) -> impl Iterator<Item = &Expr> {
        self.0.iter().filter(move |(key, _)| key == name).filter_map(|(_, value)| value.as_ref())
    }

    pub fn boolean(&self, name: &'static str) -> Result<Option<bool>> {
        self.literal(name, "`true` or `false`", |literal| match literal {
            Lit::Bool(literal) => Some(literal.value),
            _ => None,
        })
    }

    pub fn text(&self, name: &'static str) -> Result<Option<LitStr>> {
        self.quoted(name, "a name in quotes")
    }

    pub fn quoted(&self, name: &'static str, expected: &str) -> Result<Option<LitStr>> {
        self.literal(name, expected, |literal| match literal {
            Lit::Str(literal) if !literal.value().is_empty() => Some(literal.clone()),
            _ => None,
        })
    }

    fn literal<T>(
        &self,
        name: &'static str,
        expected: &str,
        pick: fn(&Lit) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.value(name).map(ungrouped) else { return Ok(None) };
        let picked = if let Expr::Lit(value) = value { pick(&value.lit) } else { None };
        picked
            .map(Some)
            .ok_or_else(|| Error::new_spanned(value, format!("`{name}` takes {expected}")))
    }
}

fn name_of(example: &str) -> &str {
    example.split([' ', '(']).next().unwrap_or(example)
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    let best = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, candidate)| candidate)
}

/// "`a`, `b` and `c`".
pub fn listed(words: &[impl std::fmt::Display]) -> String {
    let quoted: Vec<_> = words.iter().map(|word| format!("`{word}`")).collect();
    match quoted.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

/// The expression without parentheses, or the invisible ones that `macro_rules!` adds.
pub fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungrouped(&group.expr),
        Expr::Paren(paren) => ungrouped(&paren.expr),
        other => other,
    }
}

pub fn is_zero(expr: &Expr) -> bool {
    matches!(ungrouped(expr), Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) if number.base10_digits() == "0")
}
