//! Reads a crate's source, and lists what each file names and does. Code for tests is left out.

use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Attribute, BinOp, Expr, Item, Meta, UseTree};

pub struct Mention {
    /// Relative to `src`.
    pub file: PathBuf,
    /// The module that it is in, from the crate's root.
    pub module: Vec<String>,
    pub kind: Kind,
}

pub enum Kind {
    /// The module itself.
    Module,
    /// A path in `use`, and the name that it brings in.
    Import(Vec<String>, String),
    /// A macro that `#[macro_export]` puts at the crate's root.
    Export(String),
    Path(Vec<String>),
    /// A call of a method that takes no arguments.
    Method(String),
    /// `==`, `!=` or `match` on a dialect or on its name.
    DialectComparison,
}

/// Follows the `mod` declarations from `lib.rs`. `read` gives a file's text, if it exists.
pub fn mentions(read: &dyn Fn(&Path) -> Option<String>) -> Vec<Mention> {
    let mut walker = Walker { read, file: PathBuf::new(), module: Vec::new(), found: Vec::new() };
    walker.walk(&["lib.rs".into()]);
    walker.found
}

struct Walker<'a> {
    read: &'a dyn Fn(&Path) -> Option<String>,
    file: PathBuf,
    module: Vec<String>,
    found: Vec<Mention>,
}

impl Walker<'_> {
    fn walk(&mut self, candidates: &[PathBuf]) {
        let found = candidates.iter().find_map(|file| Some((file, (self.read)(file)?)));
        let (file, text) = found.unwrap_or_else(|| panic!("none of {candidates:?} exists"));
        let outer = std::mem::replace(&mut self.file, file.clone());
        self.visit_file(
            &syn::parse_file(&text).unwrap_or_else(|error| panic!("{file:?}: {error}")),
        );
        self.file = outer;
    }

    fn note(&mut self, kind: Kind) {
        self.found.push(Mention { file: self.file.clone(), module: self.module.clone(), kind });
    }

    fn import(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |last: &dyn ToString| [prefix, &[last.to_string()]].concat();
        match tree {
            UseTree::Path(it) => self.import(&with(&it.ident), &it.tree),
            UseTree::Group(it) => it.items.iter().for_each(|tree| self.import(prefix, tree)),
            UseTree::Name(it) => self.note(Kind::Import(with(&it.ident), it.ident.to_string())),
            UseTree::Rename(it) => self.note(Kind::Import(with(&it.ident), it.rename.to_string())),
            UseTree::Glob(_) => self.note(Kind::Import(with(&"*"), "*".into())),
        }
    }

    /// The arguments of macros and attributes have no syntax of their own, so they are read as text.
    fn scan(&mut self, tokens: &str) {
        let text = tokens.replace(" :: ", "::");
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        for word in text.split(|character| !is_word(character) && character != ':') {
            let segments = word.split("::").filter(|segment| !segment.is_empty());
            // In a message, the crate's name is what its user would write.
            if word.contains("::") && !word.starts_with("batch_core") {
                self.note(Kind::Path(segments.map(str::to_owned).collect()));
            }
        }
        for rest in text.split(" . ").skip(1) {
            if let Some((name, _)) = rest.split_once(" ()") {
                self.note(Kind::Method(name.to_owned()));
            }
        }
    }
}

impl Visit<'_> for Walker<'_> {
    fn visit_item(&mut self, item: &Item) {
        let attributes = match item {
            Item::Fn(it) => &it.attrs[..],
            Item::Impl(it) => &it.attrs,
            Item::Mod(it) => &it.attrs,
            Item::Use(it) => &it.attrs,
            _ => &[],
        };
        if !attributes.iter().any(is_cfg_test) {
            visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        self.note(Kind::Module);
        let usual: PathBuf = self.module.iter().collect();
        match (&item.content, item.attrs.iter().find_map(path_attribute)) {
            (Some(_), _) => visit::visit_item_mod(self, item),
            (None, Some(given)) => self.walk(&[self.file.with_file_name(given)]),
            (None, None) => self.walk(&[usual.with_extension("rs"), usual.join("mod.rs")]),
        }
        self.module.pop();
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        let is_exported = item.attrs.iter().any(|it| it.path().is_ident("macro_export"));
        if let (Some(name), true) = (&item.ident, is_exported) {
            self.note(Kind::Export(name.to_string()));
        }
        visit::visit_item_macro(self, item);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(Kind::Path(path.segments.iter().map(|it| it.ident.to_string()).collect()));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.scan(&call.tokens.to_string());
        visit::visit_macro(self, call);
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.scan(&list.tokens.to_string());
        visit::visit_meta_list(self, list);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::MethodCall(it) if it.args.is_empty() => {
                self.note(Kind::Method(it.method.to_string()))
            }
            Expr::Match(it) if is_dialect(&it.expr) => self.note(Kind::DialectComparison),
            Expr::Binary(it)
                if matches!(it.op, BinOp::Eq(_) | BinOp::Ne(_))
                    && (is_dialect(&it.left) || is_dialect(&it.right)) =>
            {
                self.note(Kind::DialectComparison)
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}

fn is_dialect(expr: &Expr) -> bool {
    match expr {
        Expr::Path(it) => it.path.is_ident("dialect"),
        Expr::Field(it) => match &it.member {
            syn::Member::Named(name) => name == "dialect" || name == "name" && is_dialect(&it.base),
            syn::Member::Unnamed(_) => false,
        },
        Expr::MethodCall(it) => {
            it.method == "dialect" || it.method == "name" && is_dialect(&it.receiver)
        }
        Expr::Reference(it) => is_dialect(&it.expr),
        Expr::Unary(it) => is_dialect(&it.expr),
        _ => false,
    }
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else { return false };
    let condition = list.tokens.to_string();
    list.path.is_ident("cfg") && (condition == "test" || condition.starts_with("all (test ,"))
}

fn path_attribute(attribute: &Attribute) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok().filter(|it| it.path.is_ident("path"))?;
    let Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) = &pair.value else { return None };
    Some(path.value())
}
