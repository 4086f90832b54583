//! The shape of a job's body, and what follows from the shape alone.

use proc_macro2::TokenStream;
use quote::quote;

use crate::paths;

/// Mirrors the runtime's `Node`.
pub(super) enum Node {
    Call(usize),
    Branch { subject: String, arms: Vec<(String, Vec<Node>)> },
    Each { list: String, body: Vec<Node> },
    Split(Vec<usize>),
    Partition { site: usize, list: String },
    Break(usize),
    Continue(usize),
    End,
    Fail,
}

/// Whether no route leads past these nodes.
pub(super) fn diverges(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| match node {
        Node::Branch { arms, .. } => arms.iter().all(|(_, nodes)| diverges(nodes)),
        Node::Break(_) | Node::Continue(_) | Node::End | Node::Fail => true,
        Node::Call(_) | Node::Each { .. } | Node::Split(_) | Node::Partition { .. } => false,
    })
}

/// Whether the body of `loops` nested loops does more than leave or continue one of them.
pub(super) fn matters(nodes: &[Node], loops: usize) -> bool {
    nodes.iter().any(|node| match node {
        Node::Branch { arms, .. } => arms.iter().any(|(_, nodes)| matters(nodes, loops)),
        Node::Each { body, .. } => matters(body, loops + 1),
        Node::Break(depth) | Node::Continue(depth) => *depth >= loops,
        _ => true,
    })
}

/// Whether a jump in the body of `loops` nested loops ends the outermost of them.
pub(super) fn breaks(nodes: &[Node], loops: usize) -> bool {
    nodes.iter().any(|node| match node {
        Node::Branch { arms, .. } => arms.iter().any(|(_, nodes)| breaks(nodes, loops)),
        Node::Each { body, .. } => breaks(body, loops + 1),
        Node::Break(depth) => depth + 1 >= loops,
        Node::Continue(depth) => *depth >= loops,
        _ => false,
    })
}

/// For each site, whether every route from it ends in failure.
pub(super) fn failing(nodes: &[Node], sites: usize) -> Vec<bool> {
    let mut search = Search { failing: vec![false; sites], loops: Vec::new() };
    search.can_succeed(nodes, true);
    search.failing
}

struct Search {
    failing: Vec<bool>,
    /// The loops around the nodes being searched, the innermost last.
    loops: Vec<Loop>,
}

/// Whether the job can succeed from these places.
struct Loop {
    after: bool,
    head: bool,
}

impl Search {
    /// `after` says whether the job can succeed from the end of the nodes.
    fn can_succeed(&mut self, nodes: &[Node], after: bool) -> bool {
        nodes.iter().rev().fold(after, |after, node| match node {
            Node::Call(site) | Node::Partition { site, .. } => self.mark(&[*site], after),
            Node::Split(sites) => self.mark(sites, after),
            Node::Branch { arms, .. } => {
                arms.iter().filter(|(_, nodes)| self.can_succeed(nodes, after)).count() > 0
            }
            // If a round can end the job well, so can the round before it.
            Node::Each { body, .. } => {
                let head = after || self.round(body, Loop { after, head: false });
                self.round(body, Loop { after, head });
                head
            }
            Node::Break(depth) => self.loops[self.loops.len() - 1 - depth].after,
            Node::Continue(depth) => self.loops[self.loops.len() - 1 - depth].head,
            Node::End => true,
            Node::Fail => false,
        })
    }

    fn round(&mut self, body: &[Node], around: Loop) -> bool {
        let head = around.head;
        self.loops.push(around);
        let can_succeed = self.can_succeed(body, head);
        self.loops.pop();
        can_succeed
    }

    fn mark(&mut self, sites: &[usize], can_succeed: bool) -> bool {
        sites.iter().for_each(|&site| self.failing[site] = !can_succeed);
        can_succeed
    }
}

/// The nodes as a constant slice.
pub(super) fn emit(nodes: &[Node]) -> TokenStream {
    let private = paths::private();
    let nodes = nodes.iter().map(|node| match node {
        Node::Call(site) => quote!(Call { site: #site }),
        Node::Branch { subject, arms } => {
            let (labels, nodes): (Vec<_>, Vec<_>) = arms.iter().map(|(label, nodes)| (label, emit(nodes))).unzip();
            quote!(Branch { subject: #subject, arms: &[#(#private::Arm { label: #labels, nodes: #nodes }),*] })
        }
        Node::Each { list, body } => {
            let body = emit(body);
            quote!(Each { list: #list, body: #body })
        }
        Node::Split(sites) => quote!(Split { sites: &[#(#sites),*] }),
        Node::Partition { site, list } => quote!(Partition { site: #site, list: #list }),
        Node::Break(depth) => quote!(Break { depth: #depth }),
        Node::Continue(depth) => quote!(Continue { depth: #depth }),
        Node::End => quote!(End),
        Node::Fail => quote!(Fail),
    });
    quote!(&[#(#private::Node::#nodes),*])
}

#[cfg(test)]
mod tests {
    use super::Node::{Break, Call, Continue, End, Fail};
    use super::*;

    fn branch<const N: usize>(arms: [Vec<Node>; N]) -> Node {
        Node::Branch {
            subject: String::new(),
            arms: arms.map(|nodes| (String::new(), nodes)).into(),
        }
    }

    fn each(body: Vec<Node>) -> Node {
        Node::Each { list: String::new(), body }
    }

    #[test]
    fn a_handler_is_failing_only_if_no_route_from_it_succeeds() {
        let alerts = vec![Call(1), Fail];
        let may_recover = vec![Call(2), branch([vec![Fail], vec![]])];
        let nodes = [Call(0), branch([vec![], alerts, may_recover]), Call(3)];
        assert_eq!(failing(&nodes, 4), [false, true, false, false]);
    }

    #[test]
    fn routes_are_followed_through_loops() {
        assert_eq!(failing(&[each(vec![Call(0)]), Fail], 1), [true]);
        let ends_early = || branch([vec![End], vec![]]);
        assert_eq!(failing(&[each(vec![ends_early(), Call(0)]), Fail], 1), [false]);
        let leaves = branch([vec![Call(0), Break(0)], vec![Call(1), Continue(0)]]);
        assert_eq!(failing(&[each(vec![ends_early(), leaves]), Fail], 2), [true, false]);
    }
}
