//! `#[cfg]` inside a marked function, which reaches an attribute macro unevaluated.
//!
//! The function is handed back to rustc twice, once for each answer to a condition. rustc keeps the
//! copy that applies, and expands its attribute again.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::VisitMut;
use syn::{AttrStyle, Attribute, ItemFn, Meta, parse_quote};

use crate::paths;

/// The two copies, if the function has a condition that is still open.
pub fn fork(attribute: &str, options: &TokenStream, item: &ItemFn) -> Option<TokenStream> {
    let mut answer = Answer { condition: None, holds: true };
    let mut copy = |holds| {
        let mut item = item.clone();
        answer.holds = holds;
        answer.visit_signature_mut(&mut item.sig);
        // Only a job's body is read.
        if attribute == "job" {
            answer.visit_block_mut(&mut item.block);
        }
        Some((answer.condition.clone()?, item))
    };
    let ((condition, on), (_, off)) = (copy(true)?, copy(false)?);
    let (core, attribute) = (paths::core(), format_ident!("{attribute}"));
    Some(quote! {
        #[cfg(#condition)] #[#core::#attribute(#options)] #on
        #[cfg(not(#condition))] #[#core::#attribute(#options)] #off
    })
}

/// Whether this statement, arm, parameter or element is turned off.
pub fn is_off(node: &impl quote::ToTokens) -> bool {
    let leading = |input: ParseStream| Ok((Attribute::parse_outer(input)?, input.parse()?));
    leading.parse2(node.to_token_stream()).is_ok_and(|(attributes, _): (_, TokenStream)| {
        attributes.iter().filter_map(condition).any(|condition| condition.to_string() == "false")
    })
}

fn condition(attribute: &Attribute) -> Option<&TokenStream> {
    match (&attribute.style, &attribute.meta) {
        (AttrStyle::Outer, Meta::List(list)) if list.path.is_ident("cfg") => Some(&list.tokens),
        _ => None,
    }
}

/// Answers the first open condition wherever it stands: by removing it, or with `#[cfg(false)]`.
struct Answer {
    condition: Option<TokenStream>,
    holds: bool,
}

impl VisitMut for Answer {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain_mut(|attribute| {
            let open = condition(attribute).filter(|own| own.to_string() != "false");
            let is_answered = open.is_some_and(|own| {
                self.condition.get_or_insert_with(|| own.clone()).to_string() == own.to_string()
            });
            if is_answered {
                *attribute = parse_quote!(#[cfg(false)]);
            }
            !(is_answered && self.holds)
        });
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// Removes the parameters that are turned off.
pub fn remove_off(item: &mut ItemFn) {
    let inputs = &mut item.sig.inputs;
    if inputs.iter().any(is_off) {
        *inputs = std::mem::take(inputs).into_iter().filter(|input| !is_off(input)).collect();
    }
}
