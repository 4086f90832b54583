use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[step]
fn cleanup() {}

#[job]
fn nightly() -> JobResult {
    let outcome = load();
    cleanup()?;
    outcome?;
    Ok(())
}

fn main() {}
