use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly(full: bool) -> JobResult {
    if let JobResult::Ok(1..) = if full { load() } else { Ok(0) } {
        pause()?;
    }
    Ok(())
}

fn main() {}
