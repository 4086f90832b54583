use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[job]
fn nightly() -> JobResult {
    claenup()?;
    Ok(())
}

fn main() {}
