//! `schedule!`, and the same options on `#[job]`.

mod pattern;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Result};

use crate::options::{Keys, Options};
use crate::paths;

const KEYS: Keys =
    &["schedule = \"0 30 2 * * *\"", "zone = \"Europe/Berlin\"", "catch_up = \"latest\""];

pub fn expand(input: TokenStream) -> TokenStream {
    let options = Options::parse("schedule", KEYS, quote!(schedule = #input));
    options.and_then(|options| expression(&options)).unwrap_or_else(Error::into_compile_error)
}

/// An expression for the `Schedule` that these options describe.
pub fn expression(options: &Options) -> Result<TokenStream> {
    let core = paths::core();
    let pattern = options.quoted("schedule", "a cron pattern in quotes")?;
    let zone = options.quoted("zone", "a time zone's name in quotes")?;
    if let Some(pattern) = &pattern {
        pattern::cron(&pattern.value()).map_err(|message| Error::new(pattern.span(), message))?;
    }
    if let Some(zone) = &zone {
        pattern::zone(&zone.value()).map_err(|message| Error::new(zone.span(), message))?;
    }
    let zone = zone.map_or_else(|| quote!("UTC"), |zone| quote!(#zone));
    const POLICIES: &str = "\"all\", \"latest\" or \"none\"";
    let policy = options.quoted("catch_up", POLICIES)?;
    let catch_up = match policy.as_ref().map(|policy| policy.value()).as_deref() {
        None | Some("all") => quote!(All),
        Some("latest") => quote!(Latest),
        Some("none") => quote!(None),
        Some(_) => return Err(Error::new_spanned(policy, format!("`catch_up` takes {POLICIES}"))),
    };
    Ok(quote! {
        #core::Schedule::parse(#pattern, #zone)
            .expect("this was checked at compile time")
            .catch_up(#core::CatchUp::#catch_up)
    })
}
