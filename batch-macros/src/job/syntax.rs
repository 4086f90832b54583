//! What can be told about an expression from its spelling.

use std::collections::HashSet;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, Ident, ItemFn, Local, Pat, Path, Stmt};

use crate::options::ungrouped;

/// Methods of `Result` after which a failure is still a failure.
pub(super) const KEEP_FAILURE: [&str; 5] = ["and_then", "inspect", "inspect_err", "map", "map_err"];

const PRIMITIVES: [&str; 17] = [
    "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "str", "u8", "u16",
    "u32", "u64", "u128", "usize",
];

/// The path of a variable or a free function. Constructors, constants and the functions of a type
/// have a capital letter or a primitive type in their last two names.
pub(super) fn lowercase_path(expr: &Expr) -> Option<&Path> {
    let Expr::Path(path) = ungrouped(expr) else { return None };
    let mut last_two = path.path.segments.iter().rev().take(2);
    (path.qself.is_none() && last_two.all(|segment| is_lowercase(&segment.ident)))
        .then_some(&path.path)
}

fn is_lowercase(ident: &Ident) -> bool {
    let name = ident.unraw().to_string();
    !name.starts_with(char::is_uppercase) && !PRIMITIVES.contains(&name.as_str())
}

/// Whether this is a call of a function or a variant with this name.
pub(super) fn is_call_of(expr: &Expr, name: &str) -> bool {
    let Expr::Call(call) = ungrouped(expr) else { return false };
    matches!(ungrouped(&call.func), Expr::Path(path) if path.path.segments.len() == 1 && path.path.segments[0].ident == name)
}

pub(super) fn is_variable(expr: &Expr, name: &Ident) -> bool {
    lowercase_path(expr).is_some_and(|path| path.is_ident(name))
}

/// Whether the statement begins by dealing with the outcome that this variable holds.
pub(super) fn handles(statement: &Stmt, name: &Ident, tail_is_handled: bool) -> bool {
    fn begins(expr: &Expr, name: &Ident, is_handled: bool) -> bool {
        match ungrouped(expr) {
            Expr::Try(tried) => begins(&tried.expr, name, true),
            Expr::Match(choice) => begins(&choice.expr, name, true),
            Expr::Let(test) => begins(&test.expr, name, true),
            Expr::If(choice) => begins(&choice.cond, name, false),
            Expr::Return(leaving) => {
                leaving.expr.as_ref().is_some_and(|outcome| begins(outcome, name, true))
            }
            Expr::Field(field) => begins(&field.base, name, false),
            Expr::MethodCall(method) => begins(
                &method.receiver,
                name,
                is_handled && KEEP_FAILURE.iter().any(|keeps| method.method == keeps),
            ),
            other => is_handled && is_variable(other, name),
        }
    }
    match statement {
        Stmt::Expr(expr, semicolon) => begins(expr, name, tail_is_handled && semicolon.is_none()),
        Stmt::Local(Local { init: Some(init), .. }) => {
            begins(&init.expr, name, init.diverge.is_some())
        }
        _ => false,
    }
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
        if let (Pat::Ident(name), Some(Expr::Closure(_))) =
            (&local.pat, local.init.as_ref().map(|init| &*init.expr))
        {
            self.closures.insert(name.ident.clone());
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
