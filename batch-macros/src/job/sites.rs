//! The calls of a body, in the order that numbers them: `load`, `load#2`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Ident, Path};

use super::graph::{self, Node};
use super::syntax;
use crate::paths;

#[derive(Default)]
pub(super) struct Sites {
    sites: Vec<Site>,
    /// The calls that `#[cfg]` has turned off, and that have no site yet.
    passed_over: Vec<Ident>,
}

#[derive(Clone)]
struct Site {
    /// Its own index, or for a call that is turned off, that of the next call of the same name.
    index: usize,
    /// `None` for `pause()`.
    callee: Option<Path>,
    /// The arguments as they are written.
    text: String,
    handled: bool,
}

impl Sites {
    pub fn count(&self) -> usize {
        self.sites.len()
    }

    pub fn has_step(&self) -> bool {
        self.sites.iter().any(|site| site.callee.is_some())
    }

    /// A call that is turned off keeps its number, so that a feature does not rename the later ones.
    pub fn pass_over(&mut self, off: &impl ToTokens) {
        self.passed_over.extend(syntax::calls_among(off.to_token_stream()));
    }

    /// Adds a call of this path, or else of `pause`.
    pub fn add(&mut self, callee: Option<Path>, text: String, handled: bool) -> usize {
        let pause = Ident::new("pause", Span::call_site());
        let name = callee.as_ref().map_or(&pause, syntax::last_name);
        let index = self.sites.len() + self.passed_over.extract_if(.., |off| off == name).count();
        let site = Site { index, callee, text: String::new(), handled };
        self.sites.resize(index, site.clone());
        self.sites.push(Site { text, ..site });
        index
    }

    /// The first call that was added once there were this many.
    pub fn first_after(&self, count: usize) -> Option<usize> {
        self.sites.get(count).map(|site| site.index)
    }

    /// This member of `CallAt`, for each call of a step or a job.
    pub fn each(&self, member: &TokenStream) -> Vec<TokenStream> {
        self.sites.iter().filter_map(|site| site.member(member)).collect()
    }

    /// The runtime's `Site` for each call.
    pub fn emit(&self, nodes: &[Node]) -> Vec<TokenStream> {
        let private = paths::private();
        let emit = |(site, failing): (&Site, bool)| {
            let unit = site.member(&quote!(UNIT)).unwrap_or_else(|| quote!(#private::Unit::Pause));
            let Site { text, handled, .. } = site;
            quote!(#private::Site { unit: #unit, text: #text, failing: #failing, handled: #handled })
        };
        self.sites.iter().zip(graph::failing(nodes, self.count())).map(emit).collect()
    }
}

impl Site {
    fn member(&self, member: &TokenStream) -> Option<TokenStream> {
        let (index, path, private) = (self.index, self.callee.as_ref()?, paths::private());
        Some(paths::around(path, quote!(<__Body as #private::CallAt<#index>>::#member)))
    }
}
