//! What takes the place of a step's name in a call.
//!
//! The name is looked up where it stands, so it means what Rust says it means. The job's definition
//! is outside the body, and learns the answer through an implementation of `CallAt`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Path;

use super::syntax::last_name;
use crate::paths;

#[derive(Clone, Copy)]
pub(super) enum Callee {
    /// The call at this site.
    At(usize),
    /// Nothing deals with its failure. If it is a plain function, that is the mistake to report.
    Unhandled,
    /// It is part of a mistake that has been reported.
    Mistaken,
}

impl Callee {
    /// An expression for the function that takes the call's arguments, and makes a `Call` of them.
    ///
    /// Importing a plain function brings no type with it, so `__Callee` then keeps the meaning that
    /// the outer block gave it, which fails the check with a message of ours.
    pub fn of(self, path: &Path) -> TokenStream {
        let private = paths::private();
        // An editor describes each token that has the span of the user's, so only one may have it.
        let imported = paths::at(paths::start(path), path.to_token_stream());
        let mut name = last_name(path).clone();
        name.set_span(Span::call_site());
        let blame = |ty| paths::around(path, quote!(#private::Same<#ty>));
        let (callee, step) = (blame(quote!(__Callee)), blame(quote!(__Step)));
        let checked = paths::checked(&quote!(__Callee), &quote!(__CALLABLE));
        let checked = quote! {
            const __CALLABLE: u8 = { let () = <#callee as #private::StepOrJob>::MET; 0 };
            type __Step = #checked;
        };
        // Signature help shows the function that has the step's own name, unless an import renamed it.
        let function = quote!(__Step::#name.or_if_renamed(__Step::with));
        let silenced = quote!((#function, __MISTAKES).0);
        let (items, function) = match self {
            Self::At(site) => (call_at(site, path, &checked), function),
            Self::Unhandled => {
                let unknown = paths::checked(&quote!(()), &quote!(__HANDLED));
                let items = quote! {
                    #checked
                    const __HANDLED: u8 = { let () = <#step as #private::checks::Handled>::MET; 0 };
                    const __MISTAKES: #unknown = ();
                };
                (items, silenced)
            }
            Self::Mistaken => (
                quote!(
                    type __Step = __Callee;
                ),
                silenced,
            ),
        };
        let end = paths::end(paths::ends(path).1);
        let alias = paths::at(end, quote!(as __Callee));
        let statements = quote! {
            use #private::{Named as _, PlainFunction as __Callee};
            #[allow(deprecated_in_future, non_local_definitions)]
            {
                // The user's path comes before any copy of it: see `half_typed`. The import after it
                // keeps rustc from reporting a misspelt name twice.
                { let _ = #path; use __Callee as #name; }
                use #imported #alias;
                #items
                trait __Renamed { const #name: #private::Renamed = #private::Renamed; }
                impl __Renamed for __Step {}
                #function
            }
        };
        // The whole stands for the name in rustc's messages about the arguments.
        let identity = paths::at(paths::start(path), quote!(::core::convert::identity));
        quote_spanned!(end=> #identity({ #statements }))
    }
}

fn call_at(site: usize, path: &Path, checked: &TokenStream) -> TokenStream {
    let (private, written) = (paths::private(), super::syntax::text(path));
    let nesting = paths::around(path, quote!(<__Step as #private::StepOrJob>::NESTING));
    quote! {
        #checked
        impl #private::CallAt<#site> for __Body {
            const UNIT: #private::Unit = <__Step as #private::StepOrJob>::UNIT;
            const NESTING: () = #nesting;
            fn check() -> #private::Result<()> {
                #private::check_function::<__Step>(&__Callee, #written)
            }
        }
    }
}
