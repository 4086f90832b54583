use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[step]
fn cleanup() {}

#[job]
fn nightly() -> JobResult {
    #[cfg(unix)]
    cleanup()?;
    load().map(drop)
}

fn main() {}
