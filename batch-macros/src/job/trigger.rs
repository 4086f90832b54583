//! `#[job(schedule = …)]`, and the parameters that a fire gives.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Result};

use super::parameters;
use crate::callable::Callable;
use crate::options::Options;
use crate::paths;

/// The job's `trigger` method, if it has a schedule.
pub(super) fn method(callable: &Callable) -> Result<Option<TokenStream>> {
    let markers: Vec<_> =
        callable.arguments.iter().map(parameters::options).collect::<Result<_>>()?;
    let Some(key) = callable.options.key("schedule") else {
        let on_job = ["zone", "catch_up"].map(|key| callable.options.key(key));
        let on_parameters = markers.iter().map(|marker| marker.key("from_fire"));
        return match on_job.into_iter().chain(on_parameters).flatten().next() {
            Some(key) => Err(Error::new(
                key.span(),
                format!("`{key}` needs a schedule. Add `schedule = \"0 30 2 * * *\"` to `#[job]`"),
            )),
            None => Ok(None),
        };
    };
    let schedule = schedule(&callable.options)?;
    let private = paths::private();
    let (mut given, mut checks) = (Vec::new(), Vec::new());
    let (mut is_identified, mut fires_differ) = (false, false);
    for (argument, marker) in callable.arguments.iter().zip(&markers) {
        let (name, stored) = (&argument.name, &argument.stored);
        let identifying = marker.boolean("identifying")?.unwrap_or(true);
        is_identified |= identifying;
        if let Some(function) = marker.value("from_fire") {
            fires_differ |= identifying;
            given.push(quote!((#name, #private::from_fire::<#stored>(__fire, #function))));
        } else if !marker.has("default") {
            let ty = paths::over(&argument.parameter.ty, quote!(#stored));
            checks.push(quote!(#private::may_be_absent::<#ty>();));
        }
    }
    if is_identified && !fires_differ {
        let message = "every fire would be the same instance, so the job would run only once. Mark an identifying parameter `#[param(from_fire = Fire::date)]`";
        return Err(Error::new(key.span(), message));
    }
    Ok(Some(quote! {
        fn trigger() -> ::core::option::Option<#private::Trigger> {
            #(#checks)*
            ::core::option::Option::Some(#private::Trigger::new::<Self>(#schedule, |__fire| {
                #private::Call::new(<Self as #private::StepOrJob>::UNIT, #private::arguments([#(#given),*]))
            }))
        }
    }))
}

#[cfg(feature = "schedule")]
fn schedule(options: &Options) -> Result<TokenStream> {
    crate::schedule::expression(options)
}

#[cfg(not(feature = "schedule"))]
fn schedule(options: &Options) -> Result<TokenStream> {
    let message = "schedules are run by `serve`. Turn on the `serve` feature of batch-core";
    Err(Error::new_spanned(options.key("schedule"), message))
}
