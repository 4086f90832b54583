use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[step]
fn cleanup() {}

#[job]
fn nightly() -> JobResult {
    if load()? > 0 {
        return Ok(());
    } else {
        return Err("nothing to load".into());
    }
    cleanup()
}

fn main() {}
