use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[step]
fn cleanup() {}

#[job]
fn nightly(full: bool) -> JobResult {
    match full {
        true if load()? > 0 => cleanup(),
        _ => Ok(()),
    }
}

fn main() {}
