//! What steps and jobs have in common: a stored name, stored arguments, listeners and `with`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Error, GenericArgument, Ident, Path, PathArguments, Result, Type, parse_quote};

use crate::function::{Function, Parameter, doc_of, docs_for_editors};
use crate::options::Options;
use crate::{paths, types};

/// Whether a call of this means something of its own in a job's body.
pub fn is_keyword(path: &Path) -> bool {
    ["partition", "pause", "split"].iter().any(|keyword| path.is_ident(keyword))
}

/// A step or a job.
pub struct Callable<'a> {
    pub function: &'a Function,
    pub options: Options,
    pub arguments: Vec<Argument<'a>>,
    name: String,
}

/// A parameter whose value is stored.
pub struct Argument<'a> {
    pub parameter: &'a Parameter,
    pub ident: &'a Ident,
    /// Its stored name.
    pub name: String,
    /// The generated name of the type that is read back, once that has passed its check.
    pub stored: Ident,
    pub passing: Passing<'a>,
}

/// How the function takes an argument, and the type that is borrowed.
#[derive(Clone, Copy)]
pub enum Passing<'a> {
    Owned,
    Borrowed(&'a Type),
    OptionallyBorrowed(&'a Type),
}

impl<'a> Callable<'a> {
    pub fn new(
        function: &'a Function,
        options: Options,
        parameters: impl Iterator<Item = &'a Parameter>,
    ) -> Result<Self> {
        let ident = function.name();
        if is_keyword(&ident.clone().into()) {
            let message = format!(
                "in a job's body, `{ident}(…)` has a meaning of its own. Give this {} another name",
                function.attribute
            );
            return Err(Error::new(ident.span(), message));
        }
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let name = match options.text("name")? {
            None => kebab(ident),
            Some(name) if name.value().chars().all(is_plain) && !name.value().starts_with('-') => {
                name.value()
            }
            Some(name) => {
                let message = "this name is typed on the command line, so it can have only letters, digits, `_`, `.` and, after the start, `-`";
                return Err(Error::new(name.span(), message));
            }
        };
        let mut arguments: Vec<Argument> = Vec::new();
        for (index, parameter) in parameters.enumerate() {
            let argument = Argument::new(index, parameter)?;
            if let Some(other) = arguments.iter().find(|other| other.name == argument.name) {
                let message = format!(
                    "this and `{}` would both be stored as `{}`. Rename one",
                    other.ident, other.name
                );
                return Err(Error::new(argument.ident.span(), message));
            }
            arguments.push(argument);
        }
        Ok(Self { function, options, arguments, name })
    }

    /// The type named after the function.
    pub fn definition(&self, doc: &TokenStream) -> TokenStream {
        let ((visibility, name), unlinted) =
            (paths::namesake(&self.function.item), paths::unlinted());
        quote!(#doc #unlinted #visibility enum #name {})
    }

    /// Defines `__CHECKED`, which asserts `checks` and that the arguments can be stored, and the
    /// `stored` type of each.
    pub fn checked(&self, checks: &TokenStream) -> TokenStream {
        let (mut assertions, mut aliases) = (Vec::new(), Vec::new());
        for argument in &self.arguments {
            let (owned, stored) = (argument.owned(), &argument.stored);
            let check = if self.function.attribute == "job" { "JobParameter" } else { "Argument" };
            assertions.push(paths::check(check, &argument.parameter.ty, owned.clone()));
            let checked = paths::checked(&owned, &quote!(__CHECKED));
            aliases.push(quote!(type #stored = #checked;));
        }
        quote!(const __CHECKED: u8 = { #(#assertions)* #checks 0 }; #(#aliases)*)
    }

    /// The fields that a step's and a job's definition share.
    pub fn fields(&self) -> TokenStream {
        let (private, name) = (paths::private(), &self.name);
        let path = format!("::{}", self.function.name().unraw());
        let doc = doc_of(&self.function.item.attrs);
        let listeners = self.options.values("listener");
        quote! {
            name: #name,
            path: ::core::concat!(::core::module_path!(), #path),
            doc: #doc,
            listeners: || ::std::vec![#(#private::Listener::new(#listeners)),*],
        }
    }

    /// `with`, and what lets a job's body call this. They refer to `__Output`.
    pub fn calls(&self, unit: &TokenStream, nesting: &TokenStream) -> TokenStream {
        let (private, name) = (paths::private(), self.function.name());
        let parameters = self.arguments.iter().map(|Argument { ident, parameter, .. }| {
            let ty = types::with_lifetime(&parameter.ty, "'__call");
            quote!(#ident: #ty)
        });
        let call = self.call(self.arguments.iter().map(|argument| argument.encoded("'__call")));
        // rustc points at these when a call has the wrong arguments.
        let span = paths::generated(name.span());
        let with = quote_spanned!(span=> pub fn with<'__call>(#(#parameters),*) -> #private::Call<__Output>);
        let namesake = (name != "with").then(|| self.namesake());
        quote! {
            impl #name {
                /// A call with these arguments, to launch or to test.
                #with { #call }
                #namesake
            }
            #[diagnostic::do_not_recommend]
            impl #private::StepOrJob for #name {
                const UNIT: #private::Unit = #unit;
                #nesting
                fn function() -> ::core::any::TypeId {
                    ::core::any::Any::type_id(&#name)
                }
            }
        }
    }

    /// The `Call` with these stored forms of the arguments.
    fn call(&self, encoded: impl Iterator<Item = TokenStream>) -> TokenStream {
        let (private, names) = (paths::private(), self.arguments.iter().map(|it| &it.name));
        quote!(#private::Call::new(<Self as #private::StepOrJob>::UNIT, #private::arguments([#((#names, #encoded)),*])))
    }

    /// `with` under the function's own name and doc, for an editor to show with a call's arguments.
    /// A job's body calls this one, which takes a path for a `Location` too.
    fn namesake(&self) -> TokenStream {
        let (private, item) = (paths::private(), &self.function.item);
        let (span, generics) = (paths::generated(item.sig.ident.span()), &item.sig.generics);
        let name = paths::at(span, item.sig.ident.to_token_stream());
        let idents: Vec<_> = self.arguments.iter().map(|argument| argument.ident).collect();
        let (types, encoded): (Vec<_>, Vec<_>) =
            self.arguments.iter().map(Argument::widened).unzip();
        let call = match self.arguments.iter().any(|argument| argument.location().is_some()) {
            true => self.call(encoded.into_iter()),
            false => quote_spanned!(span=> Self::with(#(#idents),*)),
        };
        let kind = if self.function.attribute == "job" { quote!(Job) } else { quote!(Step) };
        let returned = quote!(#private::Call<<Self as #private::#kind>::Output>);
        let docs = docs_for_editors(&item.attrs);
        quote_spanned! {span=>
            #docs
            #[doc(hidden)]
            pub fn #name #generics(#(#idents: #types),*) -> #returned { #call }
        }
    }
}

impl<'a> Argument<'a> {
    fn new(index: usize, parameter: &'a Parameter) -> Result<Self> {
        let Some(ident) = parameter.name() else {
            let message = "an argument is stored under its name, so this needs one. Take the value apart in the body";
            return Err(Error::new_spanned(&parameter.pattern, message));
        };
        let ty = &parameter.ty;
        let lent = |ty: &'a Type| types::shared(ty).filter(|_| types::is_borrow(types::bare(ty)));
        let (passing, inner) = match (lent(ty), optional(ty).and_then(lent)) {
            (Some(inner), _) => (Passing::Borrowed(inner), inner),
            (None, Some(inner)) => (Passing::OptionallyBorrowed(inner), inner),
            (None, None) => (Passing::Owned, ty),
        };
        if let Some(reference) = types::find(inner, |ty| matches!(ty, Type::Reference(_))) {
            let message = "an argument is read back from the repository, so it cannot hold this reference. Use an owned type, such as `String` for `&str`";
            return Err(Error::new_spanned(reference, message));
        }
        Ok(Self {
            parameter,
            ident,
            name: kebab(ident),
            stored: format_ident!("__Stored{index}"),
            passing,
        })
    }

    /// Its stored form, where its borrows have this lifetime.
    fn encoded(&self, lifetime: &str) -> TokenStream {
        let (private, ident) = (paths::private(), self.ident);
        let ty = types::with_lifetime(&self.parameter.ty, lifetime);
        let ty = paths::checked(&ty, &quote!(__CHECKED));
        quote!(#private::encode_argument::<#ty>(&#ident))
    }

    /// The `Location` of `&Location` or `&[Location]`, and whether it is the list.
    fn location(&self) -> Option<(&'a Type, bool)> {
        let found = match self.passing {
            Passing::Borrowed(Type::Slice(list)) => (&*list.elem, true),
            Passing::Borrowed(one) => (one, false),
            _ => return None,
        };
        types::is_named(found.0, "Location").then_some(found)
    }

    /// Its type and its stored form in a job's body.
    fn widened(&self) -> (TokenStream, TokenStream) {
        let (private, ident) = (paths::private(), self.ident);
        let Some((location, is_list)) = self.location() else {
            return (self.parameter.ty.to_token_stream(), self.encoded("'_"));
        };
        let location = types::outside(location);
        let passes = quote!(#private::checks::PassesFor<#location>);
        match is_list {
            true => (quote!(&[impl #passes]), quote!(<_ as #passes>::encode_all(#ident))),
            false => (
                quote!(&(impl #passes + ?::core::marker::Sized)),
                quote!(<_ as #passes>::encode(#ident)),
            ),
        }
    }

    /// The type that is read back: `PathBuf` for `&Path`.
    fn owned(&self) -> TokenStream {
        let owner = |lent: &Type| -> Type {
            match types::outside(lent) {
                Type::Slice(syn::TypeSlice { elem, .. }) => parse_quote!(::std::vec::Vec<#elem>),
                lent if types::is_named(&lent, "str") => parse_quote!(::std::string::String),
                lent if types::is_named(&lent, "Path") => parse_quote!(::std::path::PathBuf),
                lent => lent,
            }
        };
        let owned = match self.passing {
            Passing::Owned => types::outside(&self.parameter.ty),
            Passing::Borrowed(lent) => owner(lent),
            Passing::OptionallyBorrowed(lent) => {
                let owner = owner(lent);
                parse_quote!(::core::option::Option<#owner>)
            }
        };
        quote!(#owned)
    }

    /// Statements that read it from `__arguments` into a variable of its own name.
    pub fn decode(&self) -> TokenStream {
        let Self { ident, name, stored, .. } = self;
        let (private, ty) = (paths::private(), types::with_lifetime(&self.parameter.ty, "'_"));
        let lend = match self.passing {
            Passing::Owned => None,
            Passing::Borrowed(_) => Some(quote!(let #ident: #ty = &#ident;)),
            Passing::OptionallyBorrowed(_) => {
                Some(quote!(let #ident: #ty = #private::lend(&#ident);))
            }
        };
        quote!(let #ident = #private::argument::<#stored>(__arguments, #name)?; #lend)
    }
}

/// `T`, of `Option<T>`.
fn optional(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = types::bare(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    if let GenericArgument::Type(inner) = arguments.args.first()? { Some(inner) } else { None }
}

fn kebab(ident: &Ident) -> String {
    ident.unraw().to_string().trim_matches('_').replace('_', "-")
}
