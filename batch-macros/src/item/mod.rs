//! `#[reader]`, `#[processor]` and `#[writer]`.

mod check;
mod expand;
mod stage;

use proc_macro2::TokenStream;

use crate::function::{self, Function, Parameter};
use crate::injected::Roles;

/// A function that was found fit to be a stage.
struct Item<'a> {
    function: &'a Function,
    form: Form,
    roles: Roles<'a>,
    /// The parameter that takes the item or the chunk. Readers have none.
    input: Option<&'a Parameter>,
    pure: bool,
    idempotent: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Iterator,
    NextItem,
    Paged,
    Processor,
    FlatProcessor,
    ChunkWriter,
    ItemWriter,
}

pub fn expand(attribute: &'static str, options: TokenStream, tokens: TokenStream) -> TokenStream {
    function::expand(
        attribute,
        &["state", "resource"],
        options,
        tokens,
        function::keep,
        |function, options| check::item(function, options).map(|item| expand::item(&item)),
    )
}
