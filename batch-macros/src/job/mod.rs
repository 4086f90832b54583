//! `#[job]`.
//!
//! `body` rewrites the calls in the function and reads them into a `graph`; `parameters` describes
//! the command line; this module puts the job's definition together.

mod body;
mod calls;
mod graph;
mod parameters;
mod syntax;
mod timetable;

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, ItemFn, Result, ReturnType, Stmt, parse_quote};

use crate::callable::{Argument, Callable};
use crate::function::{self, Function};
use crate::options::{Keys, Options};
use crate::{paths, types};
use body::Body;

const KEYS: Keys = &[
    "listener = function",
    "name = \"name\"",
    "restartable = false",
    "schedule = \"0 30 2 * * *\"",
    "zone = \"Europe/Berlin\"",
    "catch_up = \"latest\"",
];

pub fn expand(options: TokenStream, tokens: TokenStream) -> TokenStream {
    function::expand(
        "job",
        &["param"],
        tokens,
        |item| scope(item, |_| quote!()),
        |function| {
            let options = Options::parse("job", KEYS, options)?;
            check_signature(function)?;
            definition(&Callable::new(function, options, function.parameters.iter())?)
        },
    )
}

fn check_signature(function: &Function) -> Result<()> {
    let signature = &function.item.sig;
    if let Some(keyword) = &signature.asyncness {
        let message = "a job only calls steps, so it cannot be `async`. Tasklets, readers, processors and writers can";
        return Err(Error::new_spanned(keyword, message));
    }
    if matches!(signature.output, ReturnType::Default) {
        let message = "a job returns `JobResult`. Add `-> JobResult`, and end with `Ok(())`";
        return Err(Error::new(signature.ident.span(), message));
    }
    Ok(())
}

fn definition(callable: &Callable) -> Result<TokenStream> {
    let (private, unlinted, function) = (paths::private(), paths::unlinted(), callable.function);
    let (name, blamed) = (function.name(), function.returned_tokens());
    let restartable = callable.options.boolean("restartable")?.unwrap_or(true);
    let parameters: Vec<_> =
        callable.arguments.iter().map(parameters::describe).collect::<Result<_>>()?;
    let timetable = timetable::method(callable)?;
    let docs = function.item.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let (definition, fields) = (callable.definition(&quote!(#(#docs)*)), callable.fields());
    let calls = callable.calls(
        &quote!(#private::Unit::Job(<Self as #private::Job>::JOB)),
        &quote!(
            const NESTING: () = A_JOB_CANNOT_CONTAIN_ITSELF;
        ),
    );
    let value = quote!(<__Returned as #private::checks::EndsJob>::Value);
    let stored = paths::check("Outcome", &blamed, value.clone());
    let checked = callable.checked(&quote!(A_JOB_CANNOT_CONTAIN_ITSELF; #stored));
    let output = paths::checked(&value, &quote!(__CHECKED));
    let decoded = callable.arguments.iter().map(Argument::decode);
    let idents = callable.arguments.iter().map(|argument| argument.ident);
    let scope = scope(&function.item, |body| {
        let (sites, nodes) = (body.sites(), graph::emit(&body.nodes));
        // rustc reports a cycle in its own words, which begin with this constant's name.
        let (nested, at_name) = (body.nesting(), name.span());
        let acyclic = quote_spanned!(at_name=> const A_JOB_CANNOT_CONTAIN_ITSELF: () =);
        quote! {
            #unlinted
            const _: () = {
                #acyclic { #(#nested;)* };
                #checked
                type __Output = #output;
                #calls
                impl #private::Job for #name {
                    type Output = __Output;
                    const JOB: &'static #private::JobDefinition = &#private::JobDefinition {
                        #fields
                        restartable: #restartable,
                        parameters: || ::std::vec![#(#parameters),*],
                        sites: &[#(#sites),*],
                        nodes: #nodes,
                        run: |__flow, __arguments| {
                            #(#decoded)*
                            ::core::result::Result::Ok(#private::encode::<__Output>(&__body(__flow, #(#idents),*)?)?)
                        },
                    };
                    #timetable
                }
            };
        }
    });
    Ok(quote!(#definition #scope))
}

/// A scope with the rewritten function as `__body`, the types of what it calls, and `rest`.
fn scope(item: &ItemFn, rest: impl FnOnce(&Body) -> TokenStream) -> TokenStream {
    let (private, unlinted) = (paths::private(), paths::unlinted());
    let mut item = item.clone();
    // What the body declares or imports must be in scope where its callees are looked up.
    let items: Vec<_> =
        item.block.stmts.extract_if(.., |statement| matches!(statement, Stmt::Item(_))).collect();
    let body = Body::rewrite(&mut item);
    let name = std::mem::replace(&mut item.sig.ident, format_ident!("__body"));
    let returned = match std::mem::replace(&mut item.sig.output, parse_quote!(-> __Returned)) {
        ReturnType::Type(_, ty) => {
            let outside = types::outside(&ty);
            let (check, checked) = (
                paths::check("EndsJob", &ty, quote!(#outside)),
                paths::checked(&outside, &quote!(__RETURNS)),
            );
            item.sig.output =
                syn::parse2(paths::over(&ty, quote!(-> __Returned))).unwrap_or(ReturnType::Default);
            quote!(#unlinted const __RETURNS: u8 = { #check 0 }; type __Returned = #checked;)
        }
        // Reported already. A type that does not compile keeps rustc quiet about each `?`.
        ReturnType::Default => quote!(type __Returned = #name;),
    };
    item.sig.inputs.insert(0, parse_quote!(__flow: &#private::Flow));
    item.attrs.retain(|attribute| !attribute.path().is_ident("doc"));
    item.vis = syn::Visibility::Inherited;
    let (function, rest) = (Function::emit(&item), rest(&body));
    let (fallbacks, callees) = body.callees();
    quote! {
        const _: () = {
            #(#items)*
            #(#unlinted #fallbacks)*
            const _: () = {
                #(#unlinted #callees)*
                #returned
                #[allow(clippy::too_many_arguments, clippy::unnecessary_wraps)]
                #function
                #rest
            };
        };
    }
}
