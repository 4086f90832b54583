use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly(full: bool) -> JobResult {
    if full && (!load().is_err() || full) {
        pause()?;
    }
    Ok(())
}

fn main() {}
