use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

macro_rules! skip_if {
    ($condition:expr) => {
        if $condition {
            continue;
        }
    };
}

#[job]
fn nightly() -> JobResult {
    for day in 1..=7 {
        skip_if!(day > 5);
        load()?;
    }
    Ok(())
}

fn main() {}
