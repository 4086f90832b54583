use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[job]
fn nightly() -> JobResult {
    cleanup()?;
    nightly()
}

fn main() {}
