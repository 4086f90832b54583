use batch_core::prelude::*;

#[job]
fn nightly() -> JobResult {
    Ok(())
}

fn main() {}
