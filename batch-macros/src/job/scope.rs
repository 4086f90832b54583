//! The names that a body has bound at the place being read.

use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, Ident, Item, Pat, Path, Stmt, UseTree};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Variable,
    /// A function or an import of a block.
    Item,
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
        let name = path.get_ident()?.unraw();
        self.0.iter().rfind(|(known, _)| *known == name).map(|(_, meaning)| *meaning)
    }

    /// Whether the path may be a variable. An import of its name may be a module, which hides none.
    pub fn has_variable(&self, path: &Path) -> bool {
        path.get_ident().is_some_and(|name| self.0.contains(&(name.unraw(), Meaning::Variable)))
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
