//! `#[param(…)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Expr, Lit, Result};

use crate::callable::Argument;
use crate::options::{Keys, Options, ungrouped};
use crate::paths;

const KEYS: Keys =
    &["default = 10", "from_fire = Fire::date", "identifying = false", "validate = function"];

/// The flags that `run` has for every job.
const BUILT_IN: [&str; 10] = [
    "accept-changes",
    "database",
    "help",
    "json",
    "log-format",
    "new",
    "ok-if-complete",
    "quiet",
    "repository",
    "temporal",
];

pub(super) fn options(argument: &Argument) -> Result<Options> {
    match &argument.parameter.marker {
        Some(marker) => Options::parse("param", KEYS, marker.meta.require_list()?.tokens.clone()),
        None => Ok(Options::default()),
    }
}

/// An expression for the `Parameter` that describes this argument.
pub(super) fn describe(argument: &Argument) -> Result<TokenStream> {
    let Argument { name, stored, parameter, .. } = argument;
    if BUILT_IN.contains(&name.as_str()) || name.starts_with("temporal-") {
        let message = format!(
            "`--{name}` is a flag that every job already has. Give this parameter another name"
        );
        return Err(Error::new(argument.ident.span(), message));
    }
    let options = options(argument)?;
    let (private, doc) = (paths::private(), &parameter.doc);
    let identifying = options.boolean("identifying")?.unwrap_or(true);
    let default = options.value("default").map(|default| match ungrouped(default) {
        // Text is read as if typed on the command line, which suits paths and dates.
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => quote!(.with_default(|| #private::encode(#text))),
        _ => quote!(.with_default(|| { let __default: #stored = #default; #private::encode(&__default) })),
    });
    let validation = options.value("validate").map(|check| {
        // A call lets a function of `&str` check a `String`.
        let validate = paths::over(check, quote!(#private::validate::<#stored, _>));
        let check = match ungrouped(check) {
            Expr::Closure(_) => quote!(#check),
            _ => quote!(|__value| #check(__value)),
        };
        quote!(.with_validation(|__value| #validate(__value, #check)))
    });
    Ok(quote!(#private::Parameter::new::<#stored>(#name, #doc, #identifying) #default #validation))
}
