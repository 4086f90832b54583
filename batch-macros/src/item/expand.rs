//! Implements the trait of each form with a call of the user's function.
//!
//! Types are worked out in steps, each behind a constant that asserts what the next relies on:
//! `__SHAPE` (is it an `Option`, a `Result`?), `__WHOLE` and `__FORM` (does that suit the form?) and `__CHECKED`
//! (are the items, the error and the state fit?).

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Type;
use syn::ext::IdentExt;

use super::stage::Stage;
use super::{Form, Item};
use crate::function::{self, Function};
use crate::{paths, types};

pub(super) fn item(item: &Item) -> function::Expansion {
    let expansion = Expansion { item, stage: Stage::new(item), private: paths::private() };
    let Expansion { stage, private, .. } = &expansion;
    let (function, unlinted) = (Function::emit(&item.function.item), paths::unlinted());
    let (definition, with) = (stage.definition(item), stage.with(item));
    let types = expansion.types();
    let implementations = match item.form {
        Form::Iterator | Form::NextItem | Form::Paged => expansion.reader(),
        Form::Processor | Form::FlatProcessor => expansion.processor(),
        Form::ChunkWriter | Form::ItemWriter => expansion.writer(),
    };
    let beside = quote! {
        #definition
        #unlinted
        const _: () = {
            use #private::Otherwise as _;
            #types
            #with
            #implementations
        };
    };
    function::Expansion { function, beside }
}

struct Expansion<'a> {
    item: &'a Item<'a>,
    stage: Stage,
    private: TokenStream,
}

impl Expansion<'_> {
    /// Defines `__Item`, `__Error` and `__State`.
    fn types(&self) -> TokenStream {
        let Self { item, private, .. } = self;
        let returned = types::replace_opaque(&item.function.returned(), types::named_iterator);
        let mut returned = types::outside(&returned).to_token_stream();
        let mut polls = None;
        if matches!(item.form, Form::NextItem | Form::Paged) {
            polls = Some(quote!(const __POLLS: bool = #private::Probe::<#returned>::POLLS;));
            returned = quote!(<#returned as #private::Polled<__POLLS>>::Ready);
        }
        let can_end = self
            .check("CanEnd", quote!(#private::checks::Answer<{ #private::is_optional(__SHAPE) }>));
        let whole = self
            .check("Whole", quote!(#private::checks::Answer<{ !#private::is_optional(__SHAPE) }>));
        let whole = (item.form == Form::Iterator).then_some(whole);
        let value = quote!(<__Returned as #private::Returned<__WHOLE>>::Value);
        let several = self.check("Items", value.clone());
        let (form, unwrapped) = match item.form {
            Form::Iterator | Form::Paged | Form::FlatProcessor => (several, true),
            Form::NextItem => (can_end, false),
            Form::Processor => (quote!(), false),
            Form::ChunkWriter | Form::ItemWriter => {
                let fallible =
                    quote!(#private::Fallible<{ #private::Probe::<__Returned>::FALLIBLE }>);
                (self.check("Nothing", quote!(<__Returned as #fallible>::Value)), false)
            }
        };
        let mut element = quote!(<__Returned as #private::Returned<__FORM>>::Value);
        let mut error = quote!(<__Returned as #private::Returned<__FORM>>::Error);
        let mut checks = vec![item.roles.checks(), self.check("Reportable", error.clone())];
        let mut iterated = None;
        if unwrapped {
            element = quote!(<#element as ::core::iter::IntoIterator>::Item);
        }
        if item.form == Form::Iterator {
            iterated = Some(quote!(const __ELEMENT: u8 = #private::Probe::<#element>::FALLIBLE;));
            error = quote!(<#element as #private::Fallible<__ELEMENT>>::Error);
            element = quote!(<#element as #private::Fallible<__ELEMENT>>::Value);
            checks.push(self.check("Reportable", error.clone()));
        }
        if item.input.is_none() {
            checks.push(self.check("ReaderItem", element.clone()));
        }
        checks.push(self.check("Item", element.clone()));
        let state = item.roles.state_type();
        quote! {
            #polls
            type __Returned = #returned;
            const __SHAPE: u8 = #private::Probe::<__Returned>::OUTER | #private::Probe::<__Returned>::INNER;
            const __WHOLE: u8 = { #whole __SHAPE };
            const __FORM: u8 = { #form __WHOLE };
            #iterated
            const __CHECKED: u8 = { #(#checks)* __FORM };
            type __Item = <#element as #private::checks::Checked<__CHECKED>>::Type;
            type __Error = <#error as #private::checks::Checked<__CHECKED>>::Type;
            type __State = <#state as #private::checks::Checked<__CHECKED>>::Type;
        }
    }

    /// An assertion about a part of the return type.
    fn check(&self, check: &str, ty: TokenStream) -> TokenStream {
        paths::check(check, &self.item.function.returned_tokens(), ty)
    }

    /// The members that `Processor` and `Function` have in common.
    fn described(&self) -> TokenStream {
        let Self { item, private, .. } = self;
        let effects = match (item.pure, item.roles.transaction()) {
            (true, _) => quote!(Pure),
            (false, Some(_)) => quote!(Transaction),
            (false, None) => quote!(Outside),
        };
        let (name, resources) = (item.function.name().unraw().to_string(), item.roles.resources());
        quote! {
            type State = __State;
            const EFFECTS: #private::Effects = #private::Effects::#effects;
            fn describe() -> #private::Description {
                #private::Description::new(#name) #(.needs::<#resources>())*
            }
        }
    }

    fn implement(&self, implemented: TokenStream) -> TokenStream {
        self.stage.implement(self.item, &quote!(), &quote!(), &implemented)
    }

    /// Implements a marker trait if calls may overlap.
    fn overlapping(&self, marker: TokenStream) -> Option<TokenStream> {
        let roles = &self.item.roles;
        let header = self.implement(marker);
        (roles.state().is_none() && roles.transaction().is_none()).then(|| quote!(#header {}))
    }

    fn sorted_call(&self) -> TokenStream {
        let (private, call) = (&self.private, self.stage.call(self.item));
        quote!(#private::Returned::<__CHECKED>::sort(#call))
    }

    fn reader(&self) -> TokenStream {
        let Self { item, private, stage } = self;
        let (function, described) = (self.implement(quote!(#private::Function)), self.described());
        let (context, call) = (quote!(__context: &#private::Context<'_>), stage.call(item));
        let sorted = quote! {
            #private::Polled::<__POLLS>::into_poll(#call).map(#private::Returned::<__CHECKED>::sort)
        };
        let (name, members) = match item.form {
            Form::NextItem => (
                quote!(ReadsNext),
                quote! {
                    #[inline]
                    fn call(&self, __state: &mut __State, #context) -> #private::Next<__Item, __Error> {
                        ::core::result::Result::Ok(#sorted)
                    }
                },
            ),
            Form::Paged => (
                quote!(ReadsPages),
                quote! {
                    const ENDS_WITH_NONE: bool = #private::is_optional(__SHAPE);
                    fn call(&self, __state: &mut __State, #context) -> #private::Next<::std::vec::Vec<__Item>, __Error> {
                        ::core::result::Result::Ok(#sorted.map(#private::page))
                    }
                },
            ),
            _ => {
                let returned = item.function.returned_tokens();
                let opened = paths::over(&returned, quote!(__opened));
                let erase = paths::over(
                    &returned,
                    quote! {
                        #private::items::<_, __Item, __Error>(__opened, #private::Fallible::<__ELEMENT>::into_result)
                    },
                );
                (
                    quote!(Iterates),
                    quote! {
                        fn call(&self, #context) -> #private::Result<#private::Items<'_>> {
                            let #opened = #private::Fallible::<__CHECKED>::into_result(#call);
                            #erase
                        }
                    },
                )
            }
        };
        let (header, paths) = (self.implement(quote!(#private::#name)), &stage.paths);
        quote! {
            #function {
                #described
                fn paths(&self) -> ::std::vec::Vec<::core::option::Option<&::std::path::Path>> {
                    ::std::vec![#(#paths),*]
                }
            }
            #header { type Item = __Item; type Error = __Error; #members }
        }
    }

    fn processor(&self) -> TokenStream {
        let Self { item, private, stage } = self;
        let Input { generic, ty, lend, error } = Input::of(item);
        let header = stage.implement(
            item,
            &generic,
            &quote!(::core::marker::Sync),
            &quote!(#private::Processor<#ty>),
        );
        let lend = lend.map(|lend| quote!(let __input = #lend(&__input);));
        let push = if item.form == Form::FlatProcessor { quote!(push_all) } else { quote!(push) };
        let (described, sorted) = (self.described(), self.sorted_call());
        let concurrent = self.overlapping(quote!(#private::ConcurrentProcessor));
        quote! {
            #header {
                type Out = __Item;
                type Error = #error;
                #described
                #[inline]
                fn size(__item: &__Item) -> ::core::option::Option<usize> {
                    #private::Probe::<__Item>::size(__item)
                }
                #[inline]
                fn process(
                    &self,
                    __input: #ty,
                    __state: &mut __State,
                    __output: &mut #private::Output<'_, __Item>,
                    __context: &#private::Context<'_>,
                ) -> #private::Called<__Error> {
                    #lend
                    #private::#push(#sorted, __output)
                }
            }
            #concurrent
        }
    }

    fn writer(&self) -> TokenStream {
        let Self { item, private, stage } = self;
        let Input { generic, ty, lend, error } = Input::of(item);
        let header = stage.implement(item, &generic, &quote!(), &quote!(#private::Writes<#ty>));
        let (function, described) = (self.implement(quote!(#private::Function)), self.described());
        let one_item = item.form == Form::ItemWriter;
        let recovery = match (item.roles.transaction(), item.idempotent, one_item) {
            (Some(_), _, _) => quote!(RollsBack),
            (None, true, _) => quote!(Idempotent),
            (None, false, true) => quote!(OneByOne),
            (None, false, false) => quote!(Irreversible),
        };
        let sorted = self.sorted_call();
        let mut body = quote!(#private::written(#sorted));
        if one_item {
            body = quote!(#private::each(__input, __context, |__input, __context| {
                let __input = #lend(__input);
                #body
            }));
        }
        let concurrent = self.overlapping(quote!(#private::Overlaps)).filter(|_| one_item);
        quote! {
            #function { #described }
            #header {
                type Error = #error;
                type Recovery = #private::recovery::#recovery;
                #[inline]
                fn call(&self, __input: &[#ty], __state: &mut __State, __context: &#private::Context<'_>) -> #private::Called<__Error> {
                    #body
                }
            }
            #concurrent
        }
    }
}

/// The items that a processor or a writer accepts.
struct Input {
    generic: TokenStream,
    ty: TokenStream,
    /// Turns a reference to an item into the function's argument, if that is a reference.
    lend: Option<TokenStream>,
    /// The stage's error type, which is known only if the items fit.
    error: TokenStream,
}

impl Input {
    fn of(item: &Item) -> Self {
        let exactly = |ty: &Type, lend| Self {
            generic: quote!(),
            ty: types::outside(ty).into_token_stream(),
            lend,
            error: quote!(__Error),
        };
        let parameter = &item.input.expect("only readers have no input").ty;
        let is_lent = types::is_borrow(parameter) || item.function.attribute == "writer";
        let Some(lent) = types::shared(parameter).filter(|_| is_lent) else {
            return exactly(parameter, None);
        };
        let outside = types::outside(lent);
        let lend = Some(quote!(::core::borrow::Borrow::<#outside>::borrow));
        let is_unsized = matches!(lent, Type::Slice(_))
            || types::is_named(lent, "str")
            || types::is_named(lent, "Path");
        match lent {
            Type::Slice(chunk) if item.form == Form::ChunkWriter => exactly(&chunk.elem, None),
            _ if is_unsized => {
                let private = paths::private();
                let item_of = quote!(#private::ItemOf<#outside>);
                let error = quote!(#private::Once<<__In as #item_of>::Fits, __Error>);
                Self { generic: quote!(__In: #item_of), ty: quote!(__In), lend, error }
            }
            _ => exactly(lent, lend),
        }
    }
}
