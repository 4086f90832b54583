//! Questions about, and rewrites of, the types in a signature.

use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Lifetime, PathArguments, Type, TypeImplTrait, TypeParamBound, parse_quote,
};

/// The type without parentheses, or the invisible ones that `macro_rules!` adds.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        other => other,
    }
}

/// `T`, of `&T`.
pub fn shared(ty: &Type) -> Option<&Type> {
    match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_none() => Some(bare(&reference.elem)),
        _ => None,
    }
}

/// `T`, of `&mut T`.
pub fn exclusive(ty: &Type) -> Option<&Type> {
    match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => Some(bare(&reference.elem)),
        _ => None,
    }
}

/// Whether the type is a path that ends in this name.
pub fn is_named(ty: &Type, name: &str) -> bool {
    matches!(bare(ty), Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == name))
}

/// The first part of the type, or the whole, that `matches`. Function types are not entered.
pub fn find(ty: &Type, matches: fn(&Type) -> bool) -> Option<&Type> {
    struct Finder<'a>(fn(&Type) -> bool, Option<&'a Type>);

    impl<'a> Visit<'a> for Finder<'a> {
        fn visit_type(&mut self, ty: &'a Type) {
            if self.1.is_none() && self.0(ty) {
                self.1 = Some(ty);
            } else if !matches!(ty, Type::FnPtr(_)) {
                visit::visit_type(self, ty);
            }
        }

        fn visit_parenthesized_generic_arguments(
            &mut self,
            _: &'a syn::ParenthesizedGenericArguments,
        ) {
        }
    }

    let mut finder = Finder(matches, None);
    finder.visit_type(ty);
    finder.1
}

/// A reference, unless it is `&'static`.
pub fn is_borrow(ty: &Type) -> bool {
    matches!(ty, Type::Reference(reference) if reference.lifetime.as_ref().is_none_or(|lifetime| lifetime.ident != "static"))
}

/// The type with `lifetime` for each lifetime of the function, written or elided.
pub fn with_lifetime(ty: &Type, lifetime: &str) -> Type {
    struct Replace<'a>(&'a str);

    impl VisitMut for Replace<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::FnPtr(_) => return,
                Type::Reference(reference) => {
                    reference
                        .lifetime
                        .get_or_insert(Lifetime::new(self.0, reference.and_token.span));
                }
                _ => {}
            }
            visit_mut::visit_type_mut(self, ty);
        }

        fn visit_parenthesized_generic_arguments_mut(
            &mut self,
            _: &mut syn::ParenthesizedGenericArguments,
        ) {
        }

        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            if lifetime.ident != "static" {
                *lifetime = Lifetime::new(self.0, lifetime.span());
            }
        }
    }

    let mut ty = ty.clone();
    Replace(lifetime).visit_type_mut(&mut ty);
    ty
}

/// The type as it can be written outside its function.
pub fn outside(ty: &Type) -> Type {
    with_lifetime(ty, "'static")
}

/// The type with `replace` applied to each `impl Trait` in it.
pub fn replace_opaque(ty: &Type, replace: impl FnMut(&TypeImplTrait) -> Option<Type>) -> Type {
    struct Replace<F>(F);

    impl<F: FnMut(&TypeImplTrait) -> Option<Type>> VisitMut for Replace<F> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            if let Type::ImplTrait(opaque) = ty
                && let Some(replacement) = self.0(opaque)
            {
                *ty = replacement;
            }
            visit_mut::visit_type_mut(self, ty);
        }
    }

    let mut ty = ty.clone();
    Replace(replace).visit_type_mut(&mut ty);
    ty
}

/// An iterator with the same items as `impl Iterator<Item = T>`, that has a name.
pub fn named_iterator(opaque: &TypeImplTrait) -> Option<Type> {
    let arguments = opaque.bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => match &bound.path.segments.last()?.arguments {
            PathArguments::AngleBracketed(arguments) => Some(&arguments.args),
            _ => None,
        },
        _ => None,
    });
    arguments.flatten().find_map(|argument| match argument {
        GenericArgument::AssocType(binding) if binding.ident == "Item" => {
            let item = &binding.ty;
            Some(parse_quote!(::core::iter::Empty<#item>))
        }
        _ => None,
    })
}

/// Whether an `impl Trait` says what it borrows, with `use<…>`.
pub fn names_captures(opaque: &TypeImplTrait) -> bool {
    opaque.bounds.iter().any(|bound| matches!(bound, TypeParamBound::PreciseCapture(_)))
}
