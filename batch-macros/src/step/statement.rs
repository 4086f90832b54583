//! Finds the SQL of a chunk step's writer, so that a launch can check it without calling the step.

use syn::{Block, Expr, ExprCall, Lit, LitStr, Stmt};

use crate::options::ungrouped;

/// The text, if the block ends in `….write(SqlWriter::new("text"))`, with any options on either.
pub(super) fn of(block: &Block) -> Option<&LitStr> {
    let Stmt::Expr(tail, None) = block.stmts.last()? else { return None };
    let made = without_options(writer(tail)?);
    match ungrouped(argument_of(made, &["SqlWriter", "new"])?) {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text),
        _ => None,
    }
}

fn writer(pipeline: &Expr) -> Option<&Expr> {
    match ungrouped(pipeline) {
        Expr::MethodCall(call) if call.method == "write" => call.args.first(),
        Expr::MethodCall(option) => writer(&option.receiver),
        other => writer(argument_of(other, &["Ok"])?),
    }
}

fn without_options(writer: &Expr) -> &Expr {
    match ungrouped(writer) {
        Expr::MethodCall(option) => without_options(&option.receiver),
        other => other,
    }
}

/// The first argument, if this calls a function whose path ends in these names.
fn argument_of<'a>(expr: &'a Expr, names: &[&str]) -> Option<&'a Expr> {
    let Expr::Call(ExprCall { func, args, .. }) = expr else { return None };
    let Expr::Path(function) = ungrouped(func) else { return None };
    let mut segments = function.path.segments.iter().rev();
    let is_named = |name| segments.next().is_some_and(|segment| segment.ident == name);
    args.first().filter(|_| names.iter().rev().all(is_named))
}
