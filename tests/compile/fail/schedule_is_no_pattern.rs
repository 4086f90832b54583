use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[job(schedule = "0 0 25 * * *")]
fn nightly() -> JobResult {
    cleanup()
}

fn main() {}
