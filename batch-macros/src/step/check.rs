//! Tells a chunk step from a tasklet, and refuses what suits only the other.

use proc_macro2::TokenStream;
use syn::{Error, Result, Type, TypeParamBound};

use super::{Kind, Step};
use crate::callable::Callable;
use crate::function::Function;
use crate::injected::Roles;
use crate::options::{Keys, Options, is_zero};
use crate::types;

const KEYS: Keys = &[
    "at_least_once",
    "chunk = 500",
    "database = \"name\"",
    "listener = function",
    "name = \"name\"",
    "rerun",
    "retry(3, when!(_))",
    "start_limit = 3",
];

pub(super) fn step(function: &Function, options: TokenStream) -> Result<Step<'_>> {
    let options = Options::parse("step", KEYS, options)?;
    let roles = Roles::of(function)?;
    let kind = if types::find(&function.returned(), is_pipeline).is_some() {
        chunk_step(function, &options, &roles)?;
        Kind::Chunk
    } else {
        tasklet(function, &options)?;
        Kind::Tasklet
    };
    if let Some(limit) = options.value("start_limit").filter(|limit| is_zero(limit)) {
        let message = "a step with `start_limit = 0` could never run. The first start counts: write 1 for a step that may not be tried again";
        return Err(Error::new_spanned(limit, message));
    }
    let database = options.text("database")?;
    Ok(Step { callable: Callable::new(function, options, roles.given())?, roles, kind, database })
}

fn is_pipeline(ty: &Type) -> bool {
    let Type::ImplTrait(opaque) = ty else { return false };
    opaque.bounds.iter().any(|bound| match bound {
        TypeParamBound::Trait(bound) => {
            bound.path.segments.last().is_some_and(|last| last.ident == "ChunkStep")
        }
        _ => false,
    })
}

fn chunk_step(function: &Function, options: &Options, roles: &Roles) -> Result<()> {
    if let Some(retry) = options.key("retry") {
        let message = "in a chunk step, each stage has its own retries. Put `.retry(…)` after the reader, processor or writer that may fail";
        return Err(Error::new(retry.span(), message));
    }
    if let Some(keyword) = &function.item.sig.asyncness {
        let message = "a chunk step only puts its pipeline together, so it cannot be `async`. Its reader, processors and writer can";
        return Err(Error::new_spanned(keyword, message));
    }
    match roles.state().or(roles.transaction()).or(roles.key()) {
        Some(parameter) => {
            let message = "a chunk step only puts its pipeline together, before the first chunk. Move this parameter to the reader, processor or writer that needs it";
            Err(Error::new_spanned(&parameter.ty, message))
        }
        None => Ok(()),
    }
}

fn tasklet(function: &Function, options: &Options) -> Result<()> {
    if let Some(chunk) = options.key("chunk") {
        let message = "`chunk` is for a step that returns `impl ChunkStep`, and this one is a tasklet. Return `impl ChunkStep`, or remove `chunk`";
        return Err(Error::new(chunk.span(), message));
    }
    let unnamed = |ty: &Type| matches!(ty, Type::ImplTrait(_)) || types::is_borrow(ty);
    match types::find(&function.returned(), unnamed) {
        Some(reference @ Type::Reference(_)) => {
            let message = "a tasklet's result is stored and read back, so it cannot be a reference. Return an owned type, such as `String` for `&str`";
            Err(Error::new_spanned(reference, message))
        }
        Some(opaque) => {
            let message = "a tasklet's result is stored and read back, so its type needs a name, such as `Vec<String>`. A pipeline is returned as `impl ChunkStep`";
            Err(Error::new_spanned(opaque, message))
        }
        None => Ok(()),
    }
}
