use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly() -> JobResult<u64> {
    let load = load()?;
    load()
}

fn main() {}
