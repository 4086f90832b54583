use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[job]
fn nightly() -> JobResult {
    loop {
        if load()? == 0 {
            return Ok(());
        }
    }
}

fn main() {}
