use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[job]
fn nightly() -> JobResult {
    pause();
    cleanup()
}

fn main() {}
