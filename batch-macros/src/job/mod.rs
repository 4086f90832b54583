//! `#[job]`.
//!
//! `body` rewrites the calls in the function and reads them into a `graph`; `parameters` describes
//! the command line; this module puts the job's definition together.

mod body;
mod branches;
mod callee;
mod calls;
mod function;
mod graph;
mod loops;
mod parameters;
mod scope;
mod sites;
mod syntax;
mod trigger;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ItemFn, Result, ReturnType};

use crate::callable::{Argument, Callable};
use crate::function::{Expansion, Function, outer};
use crate::options::{Keys, Options};
use crate::paths;

const KEYS: Keys = &[
    "listener = function",
    "name = \"name\"",
    "restartable = false",
    "schedule = \"0 30 2 * * *\"",
    "zone = \"Europe/Berlin\"",
    "catch_up = \"latest\"",
];

pub fn expand(options: TokenStream, tokens: TokenStream) -> TokenStream {
    crate::function::expand("job", &["param"], options, tokens, keep, |function, options| {
        let options = Options::parse("job", KEYS, options)?;
        check_signature(function)?;
        definition(&Callable::new(function, options, function.parameters.iter())?)
    })
}

fn keep(item: &ItemFn) -> Expansion {
    let (body, _) = function::body(item);
    with_signature(item, &quote!(const _: () = { #body };))
}

/// A job's function names the job's type, so in an `impl` it must go unseen along with that.
fn with_signature(item: &ItemFn, beside: &TokenStream) -> Expansion {
    let signature = function::signature(item);
    Expansion { function: TokenStream::new(), beside: quote!(#signature #beside) }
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

fn definition(callable: &Callable) -> Result<Expansion> {
    let (private, unlinted, function) = (paths::private(), paths::unlinted(), callable.function);
    let (name, blamed) = (function.name(), function.returned_tokens());
    let restartable = callable.options.boolean("restartable")?.unwrap_or(true);
    let parameters: Vec<_> =
        callable.arguments.iter().map(parameters::describe).collect::<Result<_>>()?;
    let trigger = trigger::method(callable)?;
    let docs = function.item.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let docs = docs.map(outer);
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
    let (rewritten, mut body) = function::body(&function.item);
    if body.is_flawed {
        (body.sites, body.nodes) = Default::default();
    }
    let (sites, nodes) = (body.sites.emit(&body.nodes), graph::emit(&body.nodes));
    let (nested, checks) = (body.sites.each(&quote!(NESTING)), body.sites.each(&quote!(check)));
    let method = paths::at(proc_macro2::Span::call_site(), quote!(#name));
    let beside = quote! {
        const _: () = {
            #rewritten
            #unlinted
            const _: () = {
                // rustc reports a cycle in its own words, which begin with this constant's name.
                const A_JOB_CANNOT_CONTAIN_ITSELF: () = { #(let () = #nested;)* };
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
                            #(#checks()?;)*
                            #(#decoded)*
                            let __returned = __Body::#method([__flow], #(#idents),*)?;
                            ::core::result::Result::Ok(#private::encode::<__Output>(&__returned.into_inner())?)
                        },
                    };
                    #trigger
                }
            };
        };
        #definition
    };
    Ok(with_signature(&function.item, &beside))
}
