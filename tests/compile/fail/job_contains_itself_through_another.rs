use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[job]
fn weekly() -> JobResult {
    nightly()
}

#[job]
fn nightly() -> JobResult {
    cleanup()?;
    weekly()
}

fn main() {}
