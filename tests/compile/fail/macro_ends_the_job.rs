use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

macro_rules! done_if {
    ($condition:expr) => {
        if $condition {
            return Ok(());
        }
    };
}

#[job]
fn nightly(idle: bool) -> JobResult {
    done_if!(idle);
    load()?;
    Ok(())
}

fn main() {}
