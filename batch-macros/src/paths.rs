//! How generated code names `batch-core`, and where its errors point.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

/// The path of `batch-core`, under whatever name the user's manifest gives it.
pub fn core() -> TokenStream {
    // Not cached here: an editor expands the macros of many crates in one process.
    let name = match crate_name("batch-core") {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "batch_core".to_owned(),
    };
    let name = Ident::new(&name, Span::call_site());
    quote!(::#name)
}

/// The path of the module that exists for generated code.
pub fn private() -> TokenStream {
    let core = core();
    quote!(#core::__private)
}

/// Places generated tokens over the user's, so that rustc underlines all of those in an error.
pub fn over(user: &impl ToTokens, generated: TokenStream) -> TokenStream {
    let (first, last) = ends(user);
    between(first, last, generated)
}

/// Like [`over`], for two tokens or more. An editor takes none of them for one of the user's.
pub fn around(user: &impl ToTokens, generated: TokenStream) -> TokenStream {
    between(start(user), end(ends(user).1), generated)
}

/// The empty span before the user's tokens.
pub fn start(user: &impl ToTokens) -> Span {
    ends(user).0.unwrap().start().into()
}

/// The empty span after this one.
pub fn end(span: Span) -> Span {
    span.unwrap().end().into()
}

/// The same place, marked as a macro's work, on which rustc has no lints to report.
pub fn generated(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// The spans of the first and the last token.
pub fn ends(user: &impl ToTokens) -> (Span, Span) {
    let mut spans = user.to_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

fn between(first: Span, last: Span, generated: TokenStream) -> TokenStream {
    let mut tokens: Vec<_> = at(first, generated).into_iter().collect();
    if let Some(token) = tokens.last_mut() {
        token.set_span(last);
    }
    tokens.into_iter().collect()
}

/// A statement that compiles if the type passes the named check, and else blames the user's tokens.
pub fn check(check: &str, user: &impl ToTokens, ty: TokenStream) -> TokenStream {
    let (private, check, ty) = (private(), Ident::new(check, Span::call_site()), over(user, ty));
    quote!(let () = <#ty as #private::checks::#check>::MET;)
}

/// The type, unless the constant fails to compile: then rustc reports nothing more about it.
pub fn checked(ty: &impl ToTokens, constant: &impl ToTokens) -> TokenStream {
    let private = private();
    quote!(<#ty as #private::checks::Checked<#constant>>::Type)
}

/// Gives one span to all the tokens.
pub fn at(span: Span, tokens: TokenStream) -> TokenStream {
    let place = |mut token| {
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), at(span, group.stream())).into();
        }
        token.set_span(span);
        token
    };
    tokens.into_iter().map(place).collect()
}

/// The function's visibility and name, for its type, on which rustc is not to repeat the function's lints.
pub fn namesake(item: &syn::ItemFn) -> (TokenStream, TokenStream) {
    let name = &item.sig.ident;
    (at(Span::call_site(), item.vis.to_token_stream()), at(generated(name.span()), quote!(#name)))
}

/// Keeps the user's lints off generated items, parts of which carry the user's spans.
///
/// rustc's own are kept off by spans where that works, since a crate may forbid what is allowed here,
/// and since what allows `dead_code` counts as used.
pub fn unlinted() -> TokenStream {
    quote! {
        #[allow(
            deprecated, deprecated_in_future,
            clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction
        )]
    }
}
