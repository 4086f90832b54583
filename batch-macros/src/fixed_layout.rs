//! `#[derive(FixedLayout)]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DataEnum, DeriveInput, Error, Fields, Ident, LitChar, LitInt, LitStr, Result,
    Token,
};

/// Keeps a slip such as `1..=100000000` from becoming a line of that length.
const LAST_POSITION: usize = 1_000_000;

pub fn derive(input: &DeriveInput) -> TokenStream {
    let core = crate::paths::core();
    let module = quote!(#core::connectors::layout);
    let layout = match &input.data {
        Data::Struct(data) => record(input, &data.fields, &module),
        Data::Enum(data) => variants(input, data, &module),
        Data::Union(_) => Err(Error::new(input.ident.span(), "a layout needs a struct or an enum")),
    };
    // After a mistake the trait is still implemented, so that its uses add no second error.
    let (layout, error) = match layout {
        Ok(layout) => (layout, None),
        Err(error) => (quote!(::core::unreachable!()), Some(error.into_compile_error())),
    };
    let name = &input.ident;
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    // Evaluating the layout here reports a bad variant under `cargo check`, used or not.
    let check = (error.is_none() && input.generics.params.is_empty())
        .then(|| quote!(const _: #module::Layout = <#name as #module::FixedLayout>::LAYOUT;));
    quote! {
        #error
        #[automatically_derived]
        impl #generics #module::FixedLayout for #name #arguments #bounds {
            const LAYOUT: #module::Layout = #layout;
        }
        #check
    }
}

struct Field {
    name: String,
    first: usize,
    last: usize,
    positions: TokenStream,
    align: &'static str,
    pad: char,
    decimals: u8,
}

fn record(input: &DeriveInput, declared: &Fields, module: &TokenStream) -> Result<TokenStream> {
    let (mut unit, mut width) = (quote!(Characters), None);
    for_each_key(&input.attrs, &["bytes", "width"], |key, meta| {
        match key {
            "bytes" => unit = quote!(Bytes),
            _ => width = Some(meta.value()?.parse::<LitInt>()?),
        }
        Ok(())
    })?;
    let mut fields: Vec<Field> = Vec::new();
    for declared in declared.iter().filter(|field| !serde_skips(&field.attrs)) {
        let field = field(declared)?;
        let overlaps = |other: &&Field| other.first <= field.last && field.first <= other.last;
        if let Some(Field { name, first, last, .. }) = fields.iter().find(overlaps) {
            let message = format!(
                "`{}` overlaps `{name}`, which is at {first}..={last}. Both ends of a range are included",
                field.name
            );
            return Err(Error::new_spanned(field.positions, message));
        }
        fields.push(field);
    }
    let Some(end) = fields.iter().map(|field| field.last).max() else {
        return Err(Error::new(input.ident.span(), "a layout needs at least one field"));
    };
    let width = match width {
        Some(width) if position(&width)? < end => {
            let message = format!("the fields go on to position {end}, past this width");
            return Err(Error::new(width.span(), message));
        }
        Some(width) => position(&width)?,
        None => end,
    };
    let fields = fields.iter().map(|Field { name, first, last, align, pad, decimals, .. }| {
        let align = Ident::new(align, Span::call_site());
        quote!(#module::Field {
            name: #name, first: #first, last: #last,
            align: #module::Align::#align, pad: #pad, decimals: #decimals,
        })
    });
    Ok(quote!(#module::Layout::Record(#module::Record {
        fields: &[#(#fields),*], unit: #module::Unit::#unit, width: #width,
    })))
}

fn field(field: &syn::Field) -> Result<Field> {
    let Some(name) = &field.ident else {
        return Err(Error::new_spanned(&field.ty, "the fields of a layout need names"));
    };
    let (mut at, mut align, mut pad, mut decimals) = (None, None, ' ', 0);
    for_each_key(&field.attrs, &["at", "align", "pad", "decimals"], |key, meta| {
        let value = meta.value()?;
        match key {
            "at" => at = Some(range(value)?),
            "align" => align = Some(alignment(value)?),
            "pad" => pad = padding(&value.parse()?)?,
            _ => decimals = value.parse::<LitInt>()?.base10_parse()?,
        }
        Ok(())
    })?;
    let Some((first, last, positions)) = at else {
        let message = format!("`{name}` has no place in the line. Add `#[fixed(at = 1..=10)]`");
        return Err(Error::new(name.span(), message));
    };
    if pad == '0' && align == Some("Left") {
        let message = "zeros after a value would change it. Remove `align = left` or `pad = '0'`";
        return Err(Error::new(name.span(), message));
    }
    let align = align.unwrap_or(if pad == '0' || decimals > 0 { "Right" } else { "Natural" });
    Ok(Field { name: name.unraw().to_string(), first, last, positions, align, pad, decimals })
}

fn range(input: syn::parse::ParseStream<'_>) -> Result<(usize, usize, TokenStream)> {
    const FORM: &str = "write the first and the last position, as in `at = 1..=12`";
    let first: LitInt = input.parse().map_err(|error| Error::new(error.span(), FORM))?;
    if input.is_empty() || input.peek(Token![,]) {
        return Ok((position(&first)?, position(&first)?, first.to_token_stream()));
    }
    let dots: Token![..=] = input.parse().map_err(|error| Error::new(error.span(), FORM))?;
    let last: LitInt = input.parse()?;
    let tokens = quote!(#first #dots #last);
    if position(&last)? < position(&first)? {
        return Err(Error::new_spanned(tokens, format!("this range is empty: {FORM}")));
    }
    Ok((position(&first)?, position(&last)?, tokens))
}

fn position(literal: &LitInt) -> Result<usize> {
    match literal.base10_parse() {
        Ok(position @ 1..=LAST_POSITION) => Ok(position),
        _ => Err(Error::new(literal.span(), format!("positions go from 1 to {LAST_POSITION}"))),
    }
}

fn alignment(input: syn::parse::ParseStream<'_>) -> Result<&'static str> {
    let span = input.span();
    match input.parse::<Ident>() {
        Ok(side) if side == "left" => Ok("Left"),
        Ok(side) if side == "right" => Ok("Right"),
        _ => Err(Error::new(span, "write `align = left` or `align = right`")),
    }
}

fn padding(literal: &LitChar) -> Result<char> {
    match literal.value() {
        pad @ (' '..='0' | ':'..='~') => Ok(pad),
        _ => {
            Err(Error::new(literal.span(), "pad with a printable ASCII character, but not 1 to 9"))
        }
    }
}

fn variants(input: &DeriveInput, data: &DataEnum, module: &TokenStream) -> Result<TokenStream> {
    if let Some(attribute) = input.attrs.iter().find(|attribute| attribute.path().is_ident("fixed"))
    {
        return Err(Error::new_spanned(attribute, "put this on the struct of each variant"));
    }
    let mut prefixes: Vec<String> = Vec::new();
    let mut variants = Vec::new();
    for variant in &data.variants {
        let name = variant.ident.unraw().to_string();
        let record = match &variant.fields {
            Fields::Unnamed(fields) if fields.unnamed.len() == 1 => &fields.unnamed[0].ty,
            _ => {
                let message = format!("a record type holds one struct, as in `{name}({name})`");
                return Err(Error::new(variant.ident.span(), message));
            }
        };
        let prefix = prefix(variant, &prefixes)?;
        let length = prefix.chars().count();
        let problem = format!(
            "`{name}` must hold a struct whose fields start after its prefix, at position {} or later",
            length + 1
        );
        let record = quote_spanned! {record.span()=>
            <#record as #module::FixedLayout>::LAYOUT.after_prefix(#length).expect(#problem)
        };
        variants.push(quote!(#module::Variant { name: #name, prefix: #prefix, record: #record }));
        prefixes.push(prefix);
    }
    Ok(quote!(#module::Layout::Variants(&[#(#variants),*])))
}

fn prefix(variant: &syn::Variant, earlier: &[String]) -> Result<String> {
    let mut literal: Option<LitStr> = None;
    for_each_key(&variant.attrs, &["prefix"], |_, meta| {
        literal = Some(meta.value()?.parse()?);
        Ok(())
    })?;
    let Some(literal) = literal else {
        let message = "say what this type's lines start with: `#[fixed(prefix = \"HDR\")]`";
        return Err(Error::new(variant.ident.span(), message));
    };
    let prefix = literal.value();
    if prefix.is_empty() || prefix.contains(['\n', '\r']) {
        return Err(Error::new(literal.span(), "a prefix is some text on one line"));
    }
    match earlier.iter().find(|other| other.starts_with(&prefix) || prefix.starts_with(*other)) {
        Some(other) => {
            let message = format!("a line could start with both {other:?} and {prefix:?}");
            Err(Error::new(literal.span(), message))
        }
        None => Ok(prefix),
    }
}

/// Visits the keys of the `#[fixed(…)]` attributes, refusing unknown and repeated ones.
fn for_each_key(
    attributes: &[Attribute],
    known: &[&str],
    mut visit: impl FnMut(&str, &ParseNestedMeta<'_>) -> Result<()>,
) -> Result<()> {
    let mut seen = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("fixed")) {
        attribute.parse_nested_meta(|meta| {
            let Some(key) = known.iter().find(|key| meta.path.is_ident(key)) else {
                return Err(meta.error(format!("unknown key. Here, use `{}`", known.join("`, `"))));
            };
            if seen.contains(key) {
                return Err(meta.error(format!("`{key}` is given twice")));
            }
            seen.push(*key);
            visit(key, &meta)
        })?;
    }
    Ok(())
}

/// Whether the field has `#[serde(skip)]`, and so is neither read nor written.
fn serde_skips(attributes: &[Attribute]) -> bool {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("serde"))
        .filter_map(|attribute| attribute.meta.require_list().ok())
        .flat_map(|list| list.tokens.clone())
        .any(|token| token.to_string() == "skip")
}
