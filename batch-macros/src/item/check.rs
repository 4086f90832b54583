//! Decides a function's form, and refuses what can be told from its signature alone.

use proc_macro2::TokenStream;
use syn::{Error, Result, Type};

use super::{Form, Item};
use crate::function::{Function, Parameter};
use crate::injected::{Role, Roles};
use crate::options::{Keys, Options};
use crate::types;

pub(super) fn item(function: &Function, options: TokenStream) -> Result<Item<'_>> {
    let keys: Keys = match function.attribute {
        "reader" => &["paged", "pure"],
        "processor" => &["pure", "flat"],
        _ => &["idempotent"],
    };
    let options = Options::parse(function.attribute, keys, options)?;
    let roles = Roles::of(function)?;
    let input = roles.given().next().filter(|_| function.attribute != "reader");
    let form = match function.attribute {
        "reader" => reader(function, &options, &roles)?,
        "processor" => processor(function, &options, &roles, input)?,
        _ => writer(function, &roles, input)?,
    };
    if let (true, Some(transaction)) = (options.has("pure"), roles.transaction()) {
        let message = format!(
            "a `pure` {} runs ahead of the commits, so it cannot use the transaction. Remove `pure`, or this parameter",
            function.attribute
        );
        return Err(Error::new_spanned(&transaction.ty, message));
    }
    returned(function)?;
    let (pure, idempotent) = (options.has("pure"), options.has("idempotent"));
    Ok(Item { function, form, roles, input, pure, idempotent })
}

fn reader(function: &Function, options: &Options, roles: &Roles) -> Result<Form> {
    if let Some(key) = roles.key() {
        let message = "a reader has no `ItemKey`: an item gets its key once it is read. Take it in a processor or a writer";
        return Err(Error::new_spanned(&key.ty, message));
    }
    match (options.key("paged"), roles.state()) {
        (Some(_), Some(_)) => return Ok(Form::Paged),
        (None, Some(_)) => return Ok(Form::NextItem),
        (Some(paged), None) => {
            let message = "a `paged` reader needs `#[state]` to know which page is next. Add a parameter such as `#[state] page: &mut u32`";
            return Err(Error::new(paged.span(), message));
        }
        (None, None) => {}
    }
    let returned = function.returned();
    let may_borrow =
        |ty: &Type| matches!(ty, Type::ImplTrait(opaque) if !types::names_captures(opaque));
    let lent = roles.find(|role| matches!(role, Role::Transaction | Role::Context));
    if let (Some(opaque), Some(_)) = (types::find(&returned, may_borrow), lent) {
        let message = "this iterator outlives the chunk, so it cannot borrow the transaction or the context. Add `+ use<>` to say that it does not, or write a `#[reader(paged)]`";
        return Err(Error::new_spanned(opaque, message));
    }
    Ok(Form::Iterator)
}

fn processor(
    function: &Function,
    options: &Options,
    roles: &Roles,
    input: Option<&Parameter>,
) -> Result<Form> {
    if input.is_none() {
        let message = "a processor takes the item as its first parameter, as in `order: Order`";
        return Err(Error::new(function.name().span(), message));
    }
    if let (true, Some(state)) = (options.has("pure"), roles.state()) {
        let message = "a `pure` processor runs on several threads at once, so it cannot have `#[state]`. Remove `pure`, or this parameter";
        return Err(Error::new_spanned(&state.marker, message));
    }
    if matches!(function.item.sig.output, syn::ReturnType::Default) {
        let message = "a processor returns the item for the next stage, and this one returns nothing. Add a return type, or make it a `#[writer]`";
        return Err(Error::new(function.name().span(), message));
    }
    Ok(if options.has("flat") { Form::FlatProcessor } else { Form::Processor })
}

fn writer(function: &Function, roles: &Roles, input: Option<&Parameter>) -> Result<Form> {
    const TAKES: &str = "a writer takes the chunk as `&[Item]`, or one item as `&Item`";
    let Some(input) = input else {
        return Err(Error::new(
            function.name().span(),
            format!("{TAKES}. Add that as its first parameter"),
        ));
    };
    match (types::shared(&input.ty), roles.key()) {
        (None, _) => Err(Error::new_spanned(
            &input.ty,
            format!("{TAKES}: a failed write may need the items again"),
        )),
        (Some(Type::Slice(_)), Some(key)) => Err(Error::new_spanned(
            &key.ty,
            "an `ItemKey` belongs to one item, but this writer takes a chunk. Take one item, or take `&Context` and call its `item_key(index)`",
        )),
        (Some(Type::Slice(_)), None) => Ok(Form::ChunkWriter),
        (Some(_), _) => Ok(Form::ItemWriter),
    }
}

fn returned(function: &Function) -> Result<()> {
    let named = types::replace_opaque(&function.returned(), types::named_iterator);
    if let Some(opaque) = types::find(&named, |ty| matches!(ty, Type::ImplTrait(_))) {
        let message = "the stages around this one need the type's name. Name it; only `impl Iterator<Item = …>` can stay";
        return Err(Error::new_spanned(opaque, message));
    }
    if let Some(borrow) = types::find(&named, types::is_borrow) {
        let message = "items outlive the call that makes them, so they cannot borrow. Return an owned type, such as `String` for `&str`";
        return Err(Error::new_spanned(borrow, message));
    }
    Ok(())
}
