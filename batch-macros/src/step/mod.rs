//! `#[step]`.

mod check;
mod expand;
mod statement;

use proc_macro2::TokenStream;
use syn::LitStr;

use crate::callable::Callable;
use crate::function;
use crate::injected::Roles;

/// A function that was found fit to be a step.
struct Step<'a> {
    callable: Callable<'a>,
    roles: Roles<'a>,
    kind: Kind,
    database: Option<LitStr>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Chunk,
    Tasklet,
}

pub fn expand(options: TokenStream, tokens: TokenStream) -> TokenStream {
    let markers = ["state", "resource", "tunable"];
    function::expand("step", &markers, options, tokens, function::keep, |function, options| {
        check::step(function, options).map(|step| expand::step(&step))
    })
}
