use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly(day: u8) -> JobResult<u64> {
    match day {
        1 if day > 0 || return Ok(0) => load(),
        _ => Ok(1),
    }
}

fn main() {}
