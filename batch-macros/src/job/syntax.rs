//! What can be told about an expression from its spelling.

use std::collections::HashSet;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Ident, ItemFn, Local, Pat, Path, Stmt};

use super::body::Use;
use crate::options::ungrouped;

const PRIMITIVES: [&str; 17] = [
    "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "str", "u8", "u16",
    "u32", "u64", "u128", "usize",
];

/// The path of a variable or a free function. Constructors, constants and the functions of a type
/// have a capital letter or a primitive type in their last two names. `drop` is harmless.
pub(super) fn lowercase_path(expr: &Expr) -> Option<&Path> {
    let Expr::Path(path) = ungrouped(expr) else { return None };
    let mut last_two = path.path.segments.iter().rev().take(2);
    (path.qself.is_none()
        && !path.path.is_ident("drop")
        && last_two.all(|segment| is_lowercase(&segment.ident)))
    .then_some(&path.path)
}

fn is_lowercase(ident: &Ident) -> bool {
    let name = ident.unraw().to_string();
    !name.starts_with(char::is_uppercase) && !PRIMITIVES.contains(&name.as_str())
}

/// Whether this is a call of a function or a variant with this name.
pub(super) fn is_call_of(expr: &Expr, name: &str) -> bool {
    let Expr::Call(call) = ungrouped(expr) else { return false };
    matches!(ungrouped(&call.func), Expr::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

/// The variable, of `let variable = …;`.
pub(super) fn variable_of(local: &Local) -> Option<&Ident> {
    let pattern = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
    if let Pat::Ident(variable) = pattern { Some(&variable.ident) } else { None }
}

pub(super) fn is_variable(expr: &Expr, name: &Ident) -> bool {
    lowercase_path(expr).is_some_and(|path| path.is_ident(name))
}

/// What the statement does with this variable, if it begins by dealing with it as an outcome.
/// `tail` is what becomes of the block's last expression.
pub(super) fn use_of(name: &Ident, statement: &Stmt, tail: Use) -> Use {
    fn begins(name: &Ident, expr: &Expr, usage: Use) -> Use {
        match ungrouped(expr) {
            Expr::Try(tried) => begins(name, &tried.expr, Use::Tried),
            Expr::Return(syn::ExprReturn { expr: Some(outcome), .. }) => {
                begins(name, outcome, Use::Tried)
            }
            Expr::Match(choice) => begins(name, &choice.expr, Use::Matched),
            Expr::Let(test) => begins(name, &test.expr, Use::Matched),
            Expr::If(choice) => begins(name, &choice.cond, Use::Value),
            Expr::Field(field) => begins(name, &field.base, Use::Value),
            Expr::MethodCall(method) if keeps_failure(method) => {
                begins(name, &method.receiver, usage)
            }
            Expr::MethodCall(method) => begins(name, &method.receiver, Use::Value),
            other if is_variable(other, name) => usage.passed_on(),
            _ => Use::Value,
        }
    }
    match statement {
        Stmt::Expr(expr, None) => begins(name, expr, tail),
        Stmt::Expr(expr, Some(_)) => begins(name, expr, Use::Value),
        Stmt::Local(Local { init: Some(init), .. }) => {
            begins(name, &init.expr, if init.diverge.is_some() { Use::Matched } else { Use::Value })
        }
        _ => Use::Value,
    }
}

/// Whether this is a method of `Result` after which a failure is still a failure.
pub(super) fn keeps_failure(call: &syn::ExprMethodCall) -> bool {
    ["and_then", "inspect", "inspect_err", "map", "map_err"].iter().any(|name| call.method == name)
}

/// The first name among a macro's tokens that is called like a free function.
pub(super) fn call_among(tokens: TokenStream) -> Option<Ident> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().find_map(|(index, token)| {
        let TokenTree::Group(group) = token else { return None };
        let called = match &tokens[..index] {
            _ if group.delimiter() != Delimiter::Parenthesis => None,
            [.., TokenTree::Punct(dot), TokenTree::Ident(_)] if dot.as_char() == '.' => None,
            [
                ..,
                owner,
                TokenTree::Punct(first),
                TokenTree::Punct(second),
                TokenTree::Ident(name),
            ] if first.as_char() == ':' && second.as_char() == ':' => {
                matches!(owner, TokenTree::Ident(module) if is_lowercase(module)).then_some(name)
            }
            [.., TokenTree::Ident(name)] => Some(name),
            _ => None,
        };
        let is_function = |name: &&Ident| {
            is_lowercase(name) && syn::parse2::<Ident>(name.to_token_stream()).is_ok()
        };
        called.filter(is_function).cloned().or_else(|| call_among(group.stream()))
    })
}

/// The `#[cfg(…)]` of a statement that calls something.
pub(super) fn cfg_around_call(statement: &Stmt) -> Option<Attribute> {
    let parser = |input: ParseStream| Ok((Attribute::parse_outer(input)?, input.parse()?));
    let (attributes, rest) = parser.parse2(statement.to_token_stream()).ok()?;
    let condition = attributes.into_iter().find(|attribute| attribute.path().is_ident("cfg"))?;
    call_among(rest).map(|_| condition)
}

/// The names that a function binds anywhere.
#[derive(Default)]
pub(super) struct Locals {
    pub all: HashSet<Ident>,
    pub closures: HashSet<Ident>,
}

impl Locals {
    pub fn of(item: &ItemFn) -> Self {
        let mut locals = Self::default();
        locals.visit_item_fn(item);
        locals
    }
}

impl Visit<'_> for Locals {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.all.insert(pattern.ident.clone());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_local(&mut self, local: &Local) {
        if let (Some(name), Some(Expr::Closure(_))) =
            (variable_of(local), local.init.as_ref().map(|init| &*init.expr))
        {
            self.closures.insert(name.clone());
        }
        visit::visit_local(self, local);
    }
}

/// The tokens as they were written, on one line.
pub(super) fn text(tokens: &impl ToTokens) -> String {
    let mut text = Text::default();
    text.push_all(tokens.to_token_stream());
    text.line
}

#[derive(Default)]
struct Text {
    line: String,
    end: Option<(usize, usize)>,
}

impl Text {
    fn push_all(&mut self, tokens: TokenStream) {
        for token in tokens {
            let TokenTree::Group(group) = token else {
                self.push(&token.to_string(), token.span());
                continue;
            };
            let (open, close) = match group.delimiter() {
                Delimiter::Parenthesis => ("(", ")"),
                Delimiter::Brace => ("{", "}"),
                Delimiter::Bracket => ("[", "]"),
                Delimiter::None => ("", ""),
            };
            self.push(open, group.span_open());
            self.push_all(group.stream());
            self.push(close, group.span_close());
        }
    }

    fn push(&mut self, token: &str, span: Span) {
        let (start, end) = (span.unwrap(), span.unwrap().end());
        let is_apart = self.end.is_some_and(|before| before != (start.line(), start.column()));
        if is_apart
            && !self.line.ends_with(['(', '[', ' '])
            && !["", ".", ")", "]"].contains(&token)
        {
            self.line.push(' ');
        }
        self.line.push_str(token);
        self.end = Some((end.line(), end.column()));
    }
}
