//! What each step and each word of a flow means, in plain Rust.

pub use batch_core::JobResult;
pub use {load as import, work as task};

pub use crate::world::Keep;
use crate::world::{rows, world};

pub fn work(label: &str) -> JobResult {
    Ok(world().act(label.to_owned())?)
}

pub fn load(label: &str) -> JobResult {
    rows(label).iter().try_for_each(|row| work(row))
}

pub fn ticket() -> JobResult<u64> {
    Ok(world().draw())
}

pub fn decide() -> JobResult<bool> {
    Ok(world().decision)
}

pub fn alert() -> JobResult {
    world().alerts += 1;
    Ok(())
}

pub fn split((one, other): (JobResult, JobResult)) -> JobResult {
    one.and(other)
}

/// If one fails, the others still run.
pub fn partition(list: &[String], call: impl Fn(&String) -> JobResult) -> JobResult {
    list.iter().map(call).collect::<Vec<_>>().into_iter().collect()
}
