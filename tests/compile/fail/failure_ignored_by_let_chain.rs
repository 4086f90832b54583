use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly(full: bool) -> JobResult {
    if let Ok(rows) = load() && rows > 0 && full {
        pause()?;
    }
    Ok(())
}

fn main() {}
