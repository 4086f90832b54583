//! What can be told about an expression from its spelling.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Ident, Local, Macro, Pat, Path, Stmt};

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
    (path.qself.is_none() && is_function(&path.path)).then_some(&path.path)
}

fn is_function(path: &Path) -> bool {
    let mut last_two = path.segments.iter().rev().take(2);
    !path.is_ident("drop") && last_two.all(|segment| is_lowercase(&segment.ident))
}

pub(super) fn last_name(path: &Path) -> &Ident {
    &path.segments.last().expect("a path has a segment").ident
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

/// Whether this may still take its elements from the variable as they are asked for.
pub(super) fn may_draw_on(list: &Expr, name: &Ident) -> bool {
    match ungrouped(list) {
        Expr::Try(tried) => may_draw_on(&tried.expr, name),
        Expr::MethodCall(method) if method.method == "collect" => false,
        other => mentions(other.to_token_stream(), name),
    }
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(other) => other == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

/// Whether this gives the outcome that the variable holds.
pub(super) fn is_outcome_in(expr: &Expr, name: &Ident) -> bool {
    match ungrouped(expr) {
        Expr::MethodCall(method) => keeps_failure(method) && is_outcome_in(&method.receiver, name),
        other => is_variable(other, name),
    }
}

/// Whether this list is drawn from an iterator that outlives it: `&mut rest`, `rest.by_ref()`, or
/// one of the variables that are known to be `borrowed`.
pub(super) fn borrows_iterator(list: &Expr, borrowed: &[Ident]) -> bool {
    match ungrouped(list) {
        Expr::Reference(reference) => reference.mutability.is_some(),
        Expr::MethodCall(method) if method.method == "collect" => false,
        Expr::MethodCall(method) => {
            let joins = method.method == "zip" || method.method == "chain";
            method.method == "by_ref"
                || borrows_iterator(&method.receiver, borrowed)
                || joins && method.args.iter().any(|other| borrows_iterator(other, borrowed))
        }
        other => borrowed.iter().any(|name| is_variable(other, name)),
    }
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
            Expr::If(choice) => condition(name, &choice.cond),
            Expr::Reference(reference) if usage == Use::Matched => {
                begins(name, &reference.expr, usage)
            }
            Expr::Field(field) => begins(name, &field.base, Use::Value),
            Expr::MethodCall(method) if keeps_failure(method) => {
                begins(name, &method.receiver, usage)
            }
            Expr::MethodCall(method) => begins(name, &method.receiver, Use::Value),
            other if is_variable(other, name) => usage.passed_on(),
            _ => Use::Value,
        }
    }
    fn condition(name: &Ident, expr: &Expr) -> Use {
        match ungrouped(expr) {
            Expr::MethodCall(test) if tests_outcome(test) => {
                begins(name, &test.receiver, Use::Matched)
            }
            Expr::Binary(both) if short_circuits(both) => condition(name, &both.left),
            Expr::Unary(not) => condition(name, &not.expr),
            other => begins(name, other, Use::Value),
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
    ["and_then", "as_ref", "inspect", "inspect_err", "map", "map_err"]
        .iter()
        .any(|name| call.method == name)
}

pub(super) fn tests_outcome(call: &syn::ExprMethodCall) -> bool {
    call.method == "is_ok" || call.method == "is_err"
}

pub(super) fn short_circuits(both: &syn::ExprBinary) -> bool {
    matches!(both.op, BinOp::And(_) | BinOp::Or(_))
}

/// Whether the expression assigns to the variable, or lends it to something that could.
pub(super) fn may_change(name: &Ident, expr: &Expr) -> bool {
    struct Search<'a>(&'a Ident, bool);

    impl Visit<'_> for Search<'_> {
        fn visit_expr(&mut self, expr: &Expr) {
            self.1 |= match expr {
                Expr::Assign(assignment) => is_variable(&assignment.left, self.0),
                Expr::Reference(lent) => {
                    lent.mutability.is_some() && is_variable(&lent.expr, self.0)
                }
                _ => false,
            };
            visit::visit_expr(self, expr);
        }
    }

    let mut search = Search(name, false);
    search.visit_expr(expr);
    search.1
}

/// Whether a macro wrote this block, going by the names that macros give their variables.
pub(super) fn is_generated(block: &Block) -> bool {
    struct Search(bool);

    impl Visit<'_> for Search {
        fn visit_pat_ident(&mut self, variable: &syn::PatIdent) {
            self.0 |= variable.ident.to_string().starts_with("__");
        }
    }

    let mut search = Search(false);
    search.visit_block(block);
    search.0
}

/// Given a path that is called like a free function, says what to put in its place.
type Replace<'a> = &'a mut dyn FnMut(&Path) -> Option<TokenStream>;

/// The macro's tokens, with the paths that they call replaced.
pub(super) fn replace_calls(invoked: &Macro, replace: Replace<'_>) -> TokenStream {
    if takes_no_code(last_name(&invoked.path)) {
        return invoked.tokens.clone();
    }
    replace_among(invoked.tokens.clone(), replace)
}

/// The last name of each path that these tokens call.
pub(super) fn calls_among(tokens: TokenStream) -> Vec<Ident> {
    let mut names = Vec::new();
    replace_among(tokens, &mut |path| {
        names.push(last_name(path).clone());
        None
    });
    names
}

fn takes_no_code(name: &Ident) -> bool {
    name == "cfg" || name == "stringify"
}

fn replace_among(tokens: TokenStream, replace: Replace<'_>) -> TokenStream {
    let mut kept: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let is_code = match &kept[..] {
            [.., TokenTree::Ident(name), bang] if is_punct(bang, '!') => !takes_no_code(name),
            [.., hash] => !is_punct(hash, '#'),
            [] => true,
        };
        let (TokenTree::Group(group), true) = (&token, is_code) else {
            kept.push(token);
            continue;
        };
        if group.delimiter() == Delimiter::Parenthesis
            && let Some((start, path)) = called_path(&kept)
            && let Some(replacement) = replace(&path)
        {
            kept.splice(start.., replacement);
        }
        let mut inner = Group::new(group.delimiter(), replace_among(group.stream(), replace));
        inner.set_span(group.span());
        kept.push(inner.into());
    }
    kept.into_iter().collect()
}

/// The path of a free function with which the tokens end, and where it starts.
fn called_path(tokens: &[TokenTree]) -> Option<(usize, Path)> {
    let mut before = tokens;
    loop {
        before = match before {
            [rest @ .., first, second, TokenTree::Ident(_)]
                if is_punct(first, ':') && is_punct(second, ':') =>
            {
                rest
            }
            [.., dot, TokenTree::Ident(_)] if is_punct(dot, '.') => return None,
            [rest @ .., TokenTree::Ident(_)] => {
                before = rest;
                break;
            }
            // The function of a type, as in `Vec::<u8>::new`.
            [.., angle] if is_punct(angle, '>') => return None,
            _ => break,
        };
    }
    let path = syn::parse2(tokens[before.len()..].iter().cloned().collect()).ok()?;
    is_function(&path).then_some((before.len(), path))
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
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
