use batch_core::prelude::*;

#[processor]
fn double(number: u32) -> u32 {
    number * 2
}

#[job]
fn nightly() -> JobResult {
    double(2)?;
    Ok(())
}

fn main() {}
