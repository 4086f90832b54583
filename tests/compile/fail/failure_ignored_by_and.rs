use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly(full: bool) -> JobResult {
    if load().is_ok() && full {
        pause()?;
    }
    Ok(())
}

fn main() {}
