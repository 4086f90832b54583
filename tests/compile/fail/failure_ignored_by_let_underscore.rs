use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[job]
fn nightly() -> JobResult {
    let _ = cleanup();
    Ok(())
}

fn main() {}
