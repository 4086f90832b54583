//! The parameters that the framework fills in.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Error, Result, Type};

use crate::function::{Function, Parameter};
use crate::{paths, types};

/// Who provides a parameter's value.
pub enum Role {
    /// The user: an item, configuration or a step's argument.
    Given,
    State(Type),
    Resource(Type),
    Transaction,
    Context,
    Key,
}

/// The role of each parameter, in order.
pub struct Roles<'a>(pub Vec<(Role, &'a Parameter)>);

impl<'a> Roles<'a> {
    pub fn of(function: &'a Function) -> Result<Self> {
        let roles =
            function.parameters.iter().map(|parameter| Ok((role_of(parameter)?, parameter)));
        let roles = Self(roles.collect::<Result<_>>()?);
        match roles.0.iter().filter(|(role, _)| matches!(role, Role::State(_))).nth(1) {
            Some((_, second)) => Err(Error::new_spanned(
                &second.marker,
                "only one parameter can be `#[state]`. Put the values together in a struct or a tuple",
            )),
            None => Ok(roles),
        }
    }

    pub fn find(&self, matches: fn(&Role) -> bool) -> Option<&'a Parameter> {
        self.0.iter().find(|(role, _)| matches(role)).map(|(_, parameter)| *parameter)
    }

    pub fn transaction(&self) -> Option<&'a Parameter> {
        self.find(|role| matches!(role, Role::Transaction))
    }

    pub fn key(&self) -> Option<&'a Parameter> {
        self.find(|role| matches!(role, Role::Key))
    }

    pub fn state(&self) -> Option<&'a Parameter> {
        self.find(|role| matches!(role, Role::State(_)))
    }

    pub fn given(&self) -> impl Iterator<Item = &'a Parameter> {
        self.0
            .iter()
            .filter(|(role, _)| matches!(role, Role::Given))
            .map(|(_, parameter)| *parameter)
    }

    /// The type of the state, or `()`.
    pub fn state_type(&self) -> TokenStream {
        let state = self.0.iter().find_map(|(role, _)| match role {
            Role::State(ty) => Some(ty.to_token_stream()),
            _ => None,
        });
        state.unwrap_or_else(|| quote!(()))
    }

    pub fn resources(&self) -> impl Iterator<Item = &Type> {
        self.0
            .iter()
            .filter_map(|(role, _)| if let Role::Resource(ty) = role { Some(ty) } else { None })
    }

    /// Statements that compile if the state and the resources have fit types.
    pub fn checks(&self) -> TokenStream {
        let checks = self.0.iter().filter_map(|(role, _)| match role {
            Role::State(ty) => Some(paths::check("State", ty, ty.to_token_stream())),
            Role::Resource(ty) => Some(paths::check("Shared", ty, ty.to_token_stream())),
            _ => None,
        });
        checks.collect()
    }
}

fn role_of(parameter: &Parameter) -> Result<Role> {
    let ty = &parameter.ty;
    let fail = |message: &str| Err(Error::new_spanned(ty, message));
    if parameter.is_marked("state") {
        return match types::exclusive(ty) {
            Some(state) => Ok(Role::State(types::outside(state))),
            None => fail(
                "`#[state]` is changed in place, so it needs `&mut`, as in `#[state] total: &mut u64`",
            ),
        };
    }
    if parameter.is_marked("resource") {
        return match types::shared(ty) {
            Some(resource) => Ok(Role::Resource(types::outside(resource))),
            None => fail(
                "a `#[resource]` is shared, so it needs `&`, as in `#[resource] client: &Client`",
            ),
        };
    }
    // These three can only be known by name: what `with` and a step take depends on the answer.
    let referent = types::shared(ty).or(types::exclusive(ty)).unwrap_or(ty);
    let is_shared = types::shared(ty).is_some();
    if types::is_named(referent, "Transaction") {
        if is_shared {
            Ok(Role::Transaction)
        } else {
            fail("the transaction is lent: write `&Transaction`")
        }
    } else if is_shared && types::is_named(referent, "Context") {
        Ok(Role::Context)
    } else if types::is_named(referent, "ItemKey") {
        if types::is_named(ty, "ItemKey") {
            Ok(Role::Key)
        } else {
            fail("the key is taken by value: write `ItemKey`")
        }
    } else if types::exclusive(ty).is_some() {
        fail(
            "a restart would lose what is changed through this `&mut`. Mark it `#[state]`, or take it by value or by `&`",
        )
    } else {
        Ok(Role::Given)
    }
}

/// Wraps the call of an `async fn` so that it blocks. The result needs a `?` to work.
pub fn awaited(function: &Function, call: TokenStream) -> TokenStream {
    let Some(keyword) = &function.item.sig.asyncness else { return call };
    let private = paths::private();
    let wait = paths::at(keyword.span, quote!(#private::Awaitable::wait(__future)));
    let future = paths::at(keyword.span, quote!(__future));
    quote!({ let #future = #call; #wait? })
}
