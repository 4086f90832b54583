use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[job]
fn nightly() -> JobResult {
    load().threads(4)?;
    Ok(())
}

fn main() {}
