//! The names that a body has bound at the place being read.

use proc_macro2::TokenTree;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, Ident, Item, Macro, Pat, Path, Stmt, UseTree};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Variable,
    /// A function or an import of a block.
    Item,
    /// It was given to a macro, which may have made a variable of it.
    Mentioned,
}

/// The innermost names come last.
#[derive(Default)]
pub(super) struct Scope(Vec<(Ident, Meaning)>);

impl Scope {
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn leave_to(&mut self, depth: usize) {
        self.0.truncate(depth);
    }

    pub fn bind(&mut self, pattern: &Pat) {
        self.visit_pat(pattern);
    }

    pub fn mention(&mut self, invoked: &Macro) {
        for token in invoked.tokens.clone() {
            if let TokenTree::Ident(name) = token {
                self.add(&name, Meaning::Mentioned);
            }
        }
    }

    /// Items are in scope in the whole of their block, where they hide the variables outside it.
    pub fn declare(&mut self, statements: &[Stmt]) {
        for statement in statements {
            match statement {
                Stmt::Item(Item::Fn(function)) => self.add(&function.sig.ident, Meaning::Item),
                Stmt::Item(Item::Use(import)) => self.import(&import.tree),
                _ => {}
            }
        }
    }

    fn import(&mut self, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => self.import(&path.tree),
            UseTree::Name(name) => self.add(&name.ident, Meaning::Item),
            UseTree::Rename(name) => self.add(&name.rename, Meaning::Item),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.import(tree)),
            UseTree::Glob(_) => {}
        }
    }

    fn add(&mut self, name: &Ident, meaning: Meaning) {
        self.0.push((name.unraw(), meaning));
    }

    /// What the path means, if the body itself gives it a meaning.
    pub fn meaning(&self, path: &Path) -> Option<Meaning> {
        self.meanings(path).rfind(|meaning| *meaning != Meaning::Mentioned)
    }

    /// Whether the path may be a variable. An import of its name may be a module, which hides none.
    pub fn has_variable(&self, path: &Path) -> bool {
        self.meanings(path).any(|meaning| meaning != Meaning::Item)
    }

    fn meanings(&self, path: &Path) -> impl DoubleEndedIterator<Item = Meaning> {
        let name = path.get_ident().map(IdentExt::unraw);
        let named = self.0.iter().filter(move |(known, _)| Some(known) == name.as_ref());
        named.map(|(_, meaning)| *meaning)
    }
}

impl Visit<'_> for Scope {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.add(&pattern.ident, Meaning::Variable);
        visit::visit_pat_ident(self, pattern);
    }

    /// What a guard binds is bound as it is read.
    fn visit_expr(&mut self, _: &Expr) {}
}
