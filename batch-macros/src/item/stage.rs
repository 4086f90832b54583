//! The type named after the function: what it holds, its `with`, and the call that it makes.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, Type};

use super::{Form, Item};
use crate::function::Parameter;
use crate::injected::{Role, awaited};
use crate::{paths, types};

#[derive(Default)]
pub(super) struct Stage {
    fields: Vec<TokenStream>,
    initial: Vec<TokenStream>,
    with_parameters: Vec<TokenStream>,
    /// For each `&C` of configuration: the generic type that is kept for it, and `C`.
    lent: Vec<(Ident, Type)>,
    arguments: Vec<TokenStream>,
    /// An `Option<&Path>` for each piece of configuration that looks like a path.
    pub paths: Vec<TokenStream>,
}

impl Stage {
    /// The call's arguments refer to `self`, `__input`, `__state` and `__context`.
    pub fn new(item: &Item) -> Self {
        let private = paths::private();
        let mut stage = Self::default();
        for (index, (role, parameter)) in item.roles.0.iter().enumerate() {
            let field = format_ident!("__{index}");
            let argument = match role {
                Role::Given if item.input.is_some_and(|input| std::ptr::eq(input, *parameter)) => {
                    quote!(__input)
                }
                Role::Given => stage.configure(&field, parameter),
                Role::State(_) => quote!(__state),
                Role::Resource(ty) => {
                    stage.fields.push(quote!(#field: #private::Resource<#ty>));
                    stage.initial.push(quote!(#field: ::core::default::Default::default()));
                    quote!(self.#field.get(__context)?)
                }
                Role::Transaction => quote!(__context.transaction()?),
                Role::Context => quote!(__context),
                Role::Key => quote!(__context.item_key(0)),
            };
            stage.arguments.push(argument);
        }
        stage
    }

    fn configure(&mut self, field: &Ident, parameter: &Parameter) -> TokenStream {
        let private = paths::private();
        let name = parameter.name().unwrap_or(field);
        if let Some(lent) = types::shared(&parameter.ty).filter(|_| types::is_borrow(&parameter.ty))
        {
            let (generic, lent) = (format_ident!("__C{}", self.lent.len()), types::outside(lent));
            self.fields.push(quote!(#field: #generic));
            self.initial.push(quote!(#field: #private::Lends::keep(#name)));
            self.with_parameters.push(quote!(#name: #generic));
            self.lent.push((generic, lent.clone()));
            let argument = quote!(::core::borrow::Borrow::<#lent>::borrow(&self.#field));
            self.note_path(&lent, &argument);
            argument
        } else {
            let ty = types::outside(&parameter.ty);
            self.fields.push(quote!(#field: #ty));
            self.initial.push(quote!(#field: #name));
            self.with_parameters.push(quote!(#name: #ty));
            self.note_path(&ty, &quote!(&self.#field));
            quote!(<#ty as #private::ByValue>::for_call(&self.#field))
        }
    }

    /// The user may have a type of either name, so rustc has the last word.
    fn note_path(&mut self, ty: &Type, reference: &TokenStream) {
        if types::is_named(ty, "Path") || types::is_named(ty, "PathBuf") {
            let private = paths::private();
            self.paths.push(quote!({
                use #private::NoPath as _;
                #private::PathProbe::<#ty>::path(#reference)
            }));
        }
    }

    /// The call of the user's function.
    pub fn call(&self, item: &Item) -> TokenStream {
        let (name, arguments) = (item.function.name(), &self.arguments);
        awaited(item.function, quote!(#name(#(#arguments),*)))
    }

    /// `impl<…> Trait for name<…>`, with `extra` generics, and `bound` on what the type holds.
    pub fn implement(
        &self,
        item: &Item,
        extra: &TokenStream,
        bound: &TokenStream,
        implemented: &TokenStream,
    ) -> TokenStream {
        let name = item.function.name();
        let (generics, lent): (Vec<_>, Vec<_>) = self.lent.iter().cloned().unzip();
        quote!(impl<#(#generics: ::core::borrow::Borrow<#lent> + #bound,)* #extra> #implemented for #name<#(#generics),*>)
    }

    pub fn definition(&self, item: &Item) -> TokenStream {
        let ((visibility, name), unlinted) =
            (paths::namesake(&item.function.item), paths::unlinted());
        let (generics, fields) = (self.lent.iter().map(|(generic, _)| generic), &self.fields);
        let doc = format!(
            "Makes a stage of the {} `{}`, through `with`.",
            item.function.attribute,
            item.function.name().unraw()
        );
        quote!(#[doc = #doc] #unlinted #visibility struct #name<#(#generics = ()),*> { #(#fields),* })
    }

    pub fn with(&self, item: &Item) -> TokenStream {
        let (name, private) = (item.function.name(), paths::private());
        let Self { initial, with_parameters, .. } = self;
        let (generics, lent): (Vec<_>, Vec<_>) = self.lent.iter().cloned().unzip();
        let hows: Vec<_> = generics.iter().map(|generic| format_ident!("{generic}How")).collect();
        let kept = quote!(#name<#(#generics::Kept),*>);
        let value = quote!(#name { #(#initial),* });
        let (mut lifetime, mut conditions) = (None, None);
        let adapter = match item.form {
            Form::Processor | Form::FlatProcessor => None,
            Form::ChunkWriter | Form::ItemWriter => Some(quote!(#private::WriterFn)),
            Form::NextItem => Some(quote!(#private::NextItem)),
            Form::Paged => Some(quote!(#private::Paged)),
            Form::Iterator => {
                lifetime = Some(quote!('__stage,));
                conditions =
                    Some(quote!(where #(#generics::Kept: ::core::marker::Send + '__stage),*));
                Some(quote!(#private::Iterated))
            }
        };
        let (returned, value) = match adapter {
            Some(adapter) => (quote!(#adapter<#lifetime #kept>), quote!(#adapter::new(#value))),
            None => (kept, value),
        };
        quote! {
            impl #name {
                /// The stage, given the function's configuration.
                #[must_use]
                pub fn with<#lifetime #(#generics: #private::Lends<#lent, #hows>, #hows),*>(
                    #(#with_parameters),*
                ) -> #returned #conditions {
                    #value
                }
            }
        }
    }
}
