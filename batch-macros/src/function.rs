//! What all five attributes do alike: read a function, and give it back whatever goes wrong.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Error, Expr, FnArg, GenericParam, Ident, ItemFn, Lit, Meta, Pat, Result, ReturnType,
    Safety, Type, parse_quote,
};

use crate::options::{closest, listed};
use crate::{conditional, half_typed, paths, types};

/// A marked function, with the markers taken off its parameters.
pub struct Function {
    /// The attribute on it: `reader`, `step`.
    pub attribute: &'static str,
    pub item: ItemFn,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub pattern: Pat,
    pub ty: Type,
    /// `#[state]`, `#[resource]`, `#[tunable]` or `#[param(…)]`.
    pub marker: Option<Attribute>,
    pub doc: String,
}

/// What an attribute makes of a function.
pub struct Expansion {
    pub function: TokenStream,
    /// The type of the same name, and its implementations.
    pub beside: TokenStream,
}

/// Parses the function and runs `expand` on it and the options. After a mistake, `keep` gives what
/// to emit of the function, so that an editor can go on analysing it.
pub fn expand(
    attribute: &'static str,
    markers: &[&str],
    options: TokenStream,
    tokens: TokenStream,
    keep: fn(&ItemFn) -> Expansion,
    expand: impl FnOnce(&Function, TokenStream) -> Result<Expansion>,
) -> TokenStream {
    let Some(mut item) = half_typed::parse(&tokens) else {
        return wrong_item(attribute, &tokens);
    };
    if let Some(copies) = conditional::fork(attribute, &options, &item) {
        return copies;
    }
    conditional::remove_off(&mut item);
    let attributes = take_markers(&mut item);
    if let Some(receiver) = item.sig.receiver() {
        let message = format!(
            "`#[{attribute}]` goes on a free function, not on a method. Move it out of the `impl`, and take the value as a parameter"
        );
        let error = Error::new_spanned(receiver, message).into_compile_error();
        return quote!(#error #item);
    }
    let expanded = take_rivals(attribute, &mut item)
        .and_then(|()| Function::new(attribute, markers, item.clone(), attributes))
        .and_then(|function| expand(&function, options));
    let Expansion { function, beside } = expanded.unwrap_or_else(|error| {
        // As the type's definition, the error also silences rustc wherever the type is used.
        let ((visibility, name), error) = (paths::namesake(&item), error.into_compile_error());
        let unknown = paths::checked(&quote!(()), &quote!({ (#error) }));
        let (unlinted, Expansion { function, beside }) = (paths::unlinted(), keep(&item));
        Expansion { function, beside: quote!(#beside #unlinted #visibility type #name = #unknown;) }
    });
    // A macro is not told that it is in an `impl`. There rustc refuses this one item, and so never
    // sees those within it.
    let private = paths::private();
    quote!(#function #[#private::unpack] enum __Packed { Items = { #beside } })
}

/// The items that [`expand`] has packed into an enum.
pub fn unpack(packed: TokenStream) -> TokenStream {
    let last_group = |tokens: TokenStream| match tokens.into_iter().last() {
        Some(TokenTree::Group(group)) => group.stream(),
        _ => TokenStream::new(),
    };
    last_group(last_group(packed))
}

/// The function as it is, which is all that there is to keep of any but a job.
pub fn keep(item: &ItemFn) -> Expansion {
    Expansion { function: Function::emit(item), beside: TokenStream::new() }
}

fn wrong_item(attribute: &str, tokens: &TokenStream) -> TokenStream {
    let keyword = match syn::parse2::<syn::Item>(tokens.clone()) {
        Ok(syn::Item::Struct(item)) => item.struct_token.into_token_stream(),
        Ok(syn::Item::Enum(item)) => item.enum_token.into_token_stream(),
        Ok(syn::Item::Impl(item)) => item.impl_token.into_token_stream(),
        Ok(syn::Item::Mod(item)) => item.mod_token.into_token_stream(),
        Ok(item) => item.into_token_stream(),
        // A syntax error, which rustc reports better than we could.
        Err(_) => return tokens.clone(),
    };
    let advice = match attribute {
        "reader" | "processor" | "writer" => format!(
            ". For a type of your own, implement the trait `{}{}`",
            attribute[..1].to_uppercase(),
            &attribute[1..]
        ),
        _ => String::new(),
    };
    let message = format!("`#[{attribute}]` goes on a function that has a body{advice}");
    let error = Error::new_spanned(keyword, message).into_compile_error();
    quote!(#error #tokens)
}

/// Refuses a second of our attributes on the same function, and takes it off.
fn take_rivals(attribute: &str, item: &mut ItemFn) -> Result<()> {
    const ALL: [&str; 5] = ["job", "processor", "reader", "step", "writer"];
    let is_rival = |other: &mut Attribute| ALL.iter().any(|name| other.path().is_ident(name));
    let rivals: Vec<_> = item.attrs.extract_if(.., is_rival).collect();
    let message = format!(
        "this function is already a `#[{attribute}]`, and can be only one thing. Remove one of the two attributes"
    );
    rivals.first().map_or(Ok(()), |rival| Err(Error::new_spanned(rival, message)))
}

/// Takes from each parameter the attributes that rustc would not accept there.
fn take_markers(item: &mut ItemFn) -> Vec<Vec<Attribute>> {
    const BUILT_IN: [&str; 7] = ["allow", "cfg", "cfg_attr", "deny", "expect", "forbid", "warn"];
    let is_ours =
        |attribute: &mut Attribute| !BUILT_IN.iter().any(|name| attribute.path().is_ident(name));
    let typed = item.sig.inputs.iter_mut().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(typed),
        FnArg::Receiver(_) => None,
    });
    typed.map(|typed| typed.attrs.extract_if(.., is_ours).collect()).collect()
}

impl Function {
    fn new(
        attribute: &'static str,
        markers: &[&str],
        item: ItemFn,
        attributes: Vec<Vec<Attribute>>,
    ) -> Result<Self> {
        check_plain(attribute, &item)?;
        let mut parameters = Vec::new();
        for (input, attributes) in item.sig.inputs.iter().zip(attributes) {
            let FnArg::Typed(typed) = input else { continue };
            parameters.push(Parameter {
                pattern: (*typed.pat).clone(),
                ty: types::bare(&typed.ty).clone(),
                doc: doc_of(&attributes),
                marker: one_marker(attribute, markers, attributes)?,
            });
        }
        Ok(Self { attribute, item, parameters })
    }

    pub fn name(&self) -> &Ident {
        &self.item.sig.ident
    }

    pub fn returned(&self) -> Type {
        match &self.item.sig.output {
            ReturnType::Type(_, ty) => (**ty).clone(),
            ReturnType::Default => parse_quote!(()),
        }
    }

    /// The function as the user wrote it, less the markers.
    pub fn emit(item: &ItemFn) -> TokenStream {
        // The signature decides the form, so it is not for clippy to improve.
        quote! {
            #[allow(
                clippy::elidable_lifetime_names, clippy::must_use_candidate, clippy::needless_lifetimes,
                clippy::needless_pass_by_value, clippy::ptr_arg, clippy::trivially_copy_pass_by_ref
            )]
            #item
        }
    }

    /// What to underline when the return type is wrong: the name, if there is none.
    pub fn returned_tokens(&self) -> TokenStream {
        match &self.item.sig.output {
            ReturnType::Type(_, ty) => ty.to_token_stream(),
            ReturnType::Default => self.name().to_token_stream(),
        }
    }
}

impl Parameter {
    pub fn is_marked(&self, name: &str) -> bool {
        self.marker.as_ref().is_some_and(|marker| marker.path().is_ident(name))
    }

    /// Its name, unless it is a pattern.
    pub fn name(&self) -> Option<&Ident> {
        if let Pat::Ident(pattern) = &self.pattern { Some(&pattern.ident) } else { None }
    }
}

fn check_plain(attribute: &str, item: &ItemFn) -> Result<()> {
    const ADVICE: &str =
        "Name the type. To share logic between types, call a generic function from this one";
    let signature = &item.sig;
    if let Safety::Unsafe(keyword) = &signature.safety {
        let message = format!(
            "a `#[{attribute}]` cannot be `unsafe`: the framework calls it. Use an `unsafe` block inside"
        );
        return Err(Error::new_spanned(keyword, message));
    }
    let generic = signature
        .generics
        .params
        .iter()
        .find(|generic| !matches!(generic, GenericParam::Lifetime(_)));
    let opaque = signature.inputs.iter().find_map(|input| match input {
        FnArg::Typed(typed) => types::find(&typed.ty, |ty| matches!(ty, Type::ImplTrait(_))),
        FnArg::Receiver(_) => None,
    });
    match generic.map(ToTokens::to_token_stream).or(opaque.map(ToTokens::into_token_stream)) {
        Some(tokens) => Err(Error::new_spanned(
            tokens,
            format!("a `#[{attribute}]` cannot be generic. {ADVICE}"),
        )),
        None => Ok(()),
    }
}

fn one_marker(
    attribute: &str,
    markers: &[&str],
    attributes: Vec<Attribute>,
) -> Result<Option<Attribute>> {
    let mut found: Option<(String, Attribute)> = None;
    for marker in attributes.into_iter().filter(|marker| !marker.path().is_ident("doc")) {
        let name = marker.path().to_token_stream().to_string();
        let problem = if !markers.contains(&name.as_str()) {
            let all: Vec<_> = markers.iter().map(|marker| format!("#[{marker}]")).collect();
            match closest(&name, markers.iter().copied()) {
                Some(meant) => format!("unknown marker `#[{name}]`. Did you mean `#[{meant}]`?"),
                None => format!(
                    "a parameter of a `#[{attribute}]` cannot be marked `#[{name}]`, only {}",
                    listed(&all)
                ),
            }
        } else if let Some((first, _)) = &found {
            format!("this parameter is already marked `#[{first}]`, and takes one marker")
        } else if name != "param" && !matches!(marker.meta, Meta::Path(_)) {
            format!("`#[{name}]` takes no options")
        } else {
            found = Some((name, marker));
            continue;
        };
        return Err(Error::new_spanned(marker, problem));
    }
    Ok(found.map(|(_, marker)| marker))
}

/// The attribute as it is written before an item, where it may have stood within: `///` for `//!`.
pub fn outer(attribute: &Attribute) -> Attribute {
    Attribute { style: syn::AttrStyle::Outer, ..attribute.clone() }
}

/// A copy of the doc comments that rustdoc neither shows nor tests a second time.
pub fn docs_for_editors(attributes: &[Attribute]) -> TokenStream {
    let doc = doc_of(attributes);
    quote!(#[cfg_attr(not(any(doc, doctest)), doc = #doc)])
}

/// The text of the doc comments among these attributes.
pub fn doc_of(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    let lines: Vec<_> =
        lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect();
    lines.join("\n").trim().to_owned()
}
