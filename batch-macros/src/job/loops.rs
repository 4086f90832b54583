//! `for`, `break` and `continue`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Error, Expr, ExprForLoop, Label, Lifetime};

use super::body::{Body, Use};
use super::graph::{self, Node};
use super::syntax::{borrows_iterator, text};
use crate::paths;

impl Body {
    pub(super) fn each(&mut self, each: &mut ExprForLoop) -> Option<Expr> {
        let (list, blamed) = (text(&each.expr), each.expr.to_token_stream());
        let is_borrowed = borrows_iterator(&each.expr, &self.borrowed);
        self.expr(&mut each.expr, Use::Value);
        let sites = self.sites.count();
        let name = Lifetime::new(&format!("'__each{}", self.loops.len()), Span::call_site());
        let label = each.label.get_or_insert(Label { name, colon_token: Default::default() });
        self.loops.push(label.name.clone());
        let nodes = self.scoped(|body| {
            body.scope.bind(&each.pat);
            body.route(false, |body| body.block(&mut each.body, Use::Value))
        });
        self.loops.pop();
        if is_borrowed && graph::breaks(&nodes, 1) && self.sites.first_after(sites).is_some() {
            let message = "a restart reads ahead in this list, so leaving the loop early could drop elements of the borrowed iterator. Divide the list first, as with `split_at`, and give each part its own `for`";
            self.report(Error::new_spanned(&blamed, message));
        }
        if graph::matters(&nodes, 1) {
            self.nodes.push(Node::Each { list, body: nodes });
        }
        let site = self.sites.first_after(sites)?;
        Some(Expr::Verbatim(in_rounds(each, site, self.loops.len(), &blamed)))
    }

    /// Follows a `break` or a `continue`, and names its loop.
    pub(super) fn leave_round(&mut self, label: &mut Option<Lifetime>, node: fn(usize) -> Node) {
        let is_target = |own: &Lifetime| label.as_ref().is_none_or(|label| label == own);
        let target = self.loops.iter().rev().enumerate().find(|(_, own)| is_target(own));
        if let (Some((depth, own)), None) = (target, self.context.hidden) {
            label.get_or_insert_with(|| own.clone());
            self.leave(node(depth));
        }
    }
}

/// The loop, with each round given a flow of its own.
///
/// Within a labelled block, rustc refuses a `break` or `continue` that has no label: one from a macro.
fn in_rounds(each: &ExprForLoop, site: usize, depth: usize, list: &TokenStream) -> TokenStream {
    let ExprForLoop { attrs, label, pat, expr, body, .. } = each;
    let (private, attrs) = (paths::private(), attrs.iter().map(crate::function::outer));
    let round = Lifetime::new(&format!("'__round{depth}"), Span::call_site());
    // rustc blames the list for elements that cannot be stored.
    let (start, end) = (paths::start(list), paths::end(paths::ends(list).1));
    let rounds = paths::at(start, quote!(#private::rounds));
    let into_iter = paths::at(start, quote!(::core::iter::IntoIterator::into_iter));
    let flow = quote!(__flow);
    let rounds = quote_spanned!(end=> #rounds(#flow, #site, #into_iter(#expr)));
    quote! {
        #(#attrs)*
        #label for (__round, __element) in #rounds {
            let __flow = &__round;
            #[allow(clippy::used_underscore_binding, clippy::ignored_unit_patterns)]
            let #pat = __element;
            #round: #body
        }
    }
}
