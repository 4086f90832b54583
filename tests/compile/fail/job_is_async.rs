use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[job]
async fn nightly() -> JobResult {
    cleanup()
}

fn main() {}
