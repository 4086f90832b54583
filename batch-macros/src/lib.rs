//! The attribute macros that `batch-core` re-exports.

mod fixed_layout;

/// Declares where a type's values are in a fixed-width line; see the trait of the same name.
#[proc_macro_derive(FixedLayout, attributes(fixed))]
pub fn fixed_layout(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    fixed_layout::derive(&syn::parse_macro_input!(input)).into()
}
