use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[step]
fn cleanup() {}

#[job]
fn nightly() -> JobResult {
    split((load()?, cleanup()))?;
    Ok(())
}

fn main() {}
