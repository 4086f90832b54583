//! The two functions that a job's own becomes: its rewritten body, and its signature.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, FnArg, ItemFn, Meta, ReturnType, parse_quote};

use super::body::Body;
use crate::function::{self, Function};
use crate::{paths, types};

/// A function with the job's name and parameters, for editors and for the warning that it is unused.
///
/// Nothing can call it, as nothing has a value for its last parameter.
pub(super) fn signature(item: &ItemFn) -> TokenStream {
    let (private, unlinted) = (paths::private(), paths::unlinted());
    let mut item = item.clone();
    for input in &mut item.sig.inputs {
        if let FnArg::Typed(typed) = input {
            let pattern = paths::at(Span::call_site(), typed.pat.to_token_stream());
            (typed.attrs, *typed.pat) = (Vec::new(), syn::Pat::Verbatim(pattern));
        }
    }
    item.sig.inputs.push(parse_quote!(__job: #private::CalledOnlyByAJob));
    // Whatever keeps this function alive keeps the job's steps alive too.
    let name = paths::at(Span::call_site(), item.sig.ident.to_token_stream());
    item.block.stmts = parse_quote!(let _: ::core::option::Option<#name> = ::core::option::Option::None; match __job {});
    let docs = function::docs_for_editors(&item.attrs);
    item.attrs.retain(|attribute| {
        let lints = ["dead_code", "unused", "warnings"];
        ["allow", "deny", "forbid", "warn"].iter().any(|level| sets(attribute, level, &lints))
            || is_expected_dead(attribute)
    });
    quote!(#docs #[cfg_attr(doc, doc(hidden))] #unlinted #item)
}

/// Defines `__Body`, whose function of the job's name is the rewritten body, and `__Returned`.
///
/// What a macro in the body expands to cannot be read, so rustc is made to refuse what would get past
/// the graph. Naming a step's function is an error by the lint that `#[step]` prepares, and a `return`
/// can only fail the job, as the body's own have become `break`.
pub(super) fn body(item: &ItemFn) -> (TokenStream, Body) {
    let (private, unlinted) = (paths::private(), paths::unlinted());
    let mut item = item.clone();
    let body = Body::rewrite(&mut item);
    let (returned, outcome) = match &item.sig.output {
        ReturnType::Type(_, ty) => {
            let outside = types::outside(ty);
            let check = paths::check("EndsJob", ty, quote!(#outside));
            let checked = paths::checked(&outside, &quote!(__RETURNS));
            (
                quote!(#unlinted const __RETURNS: u8 = { #check 0 }; type __Returned = #checked;),
                paths::around(ty, quote!(#private::Same<__Returned>)),
            )
        }
        // Reported already. A type that does not compile keeps rustc quiet about each `?`.
        ReturnType::Default => {
            let name = &item.sig.ident;
            (quote!(type __Returned = #name;), quote!(__Returned))
        }
    };
    let block = std::mem::replace(&mut item.block, parse_quote!({}));
    let statements = quote! {
        let __outcome: #outcome = '__body: #block;
        #[allow(unreachable_code)]
        #private::ReturnedOutsideMacros::wrap(__outcome)
    };
    item.block.stmts = vec![syn::Stmt::Expr(syn::Expr::Verbatim(statements), None)];
    item.vis = syn::Visibility::Inherited;
    item.sig.fn_token.span = Span::call_site();
    item.sig.ident.set_span(Span::call_site());
    // An attribute that logs each named parameter, as `#[instrument]` does, passes over this pattern.
    item.sig.inputs.insert(0, parse_quote!([__flow]: [&#private::Flow; 1]));
    let value = quote!(<__Returned as #private::checks::EndsJob>::Value);
    item.sig.output = parse_quote!(-> #private::JobResult<#private::ReturnedOutsideMacros<#value>>);
    item.attrs
        .retain(|attribute| !attribute.path().is_ident("doc") && !is_expected_dead(attribute));
    // True or false in as many letters, so that a mistake does not move the body: see `half_typed`.
    let is_flawed = if body.is_flawed { quote!(all()) } else { quote!(any()) };
    let mistakes = (!body.mistakes.is_empty()).then(|| {
        let errors = body.mistakes.iter().map(syn::Error::to_compile_error);
        let unknown = paths::checked(&quote!(()), &quote!({ #((#errors));* }));
        quote!(const __MISTAKES: #unknown = ();)
    });
    let function = Function::emit(&item);
    let tokens = quote! {
        use #private::checks::Unbound as _;
        enum __Body {}
        impl __Body {
            #[deny(deprecated_in_future)]
            #[cfg_attr(#is_flawed, allow(deprecated_in_future, unreachable_code, unused))]
            #[allow(clippy::too_many_arguments, clippy::unnecessary_wraps)]
            #function
        }
        #mistakes
        #returned
    };
    (tokens, body)
}

/// Whether this sets the level of one of these lints.
fn sets(attribute: &Attribute, level: &str, lints: &[&str]) -> bool {
    let Meta::List(list) = &attribute.meta else { return false };
    let mut words = list.tokens.clone().into_iter();
    list.path.is_ident(level) && words.any(|word| lints.contains(&&*word.to_string()))
}

fn is_expected_dead(attribute: &Attribute) -> bool {
    sets(attribute, "expect", &["dead_code"])
}
