use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[job]
fn nightly() -> JobResult {
    println!("{} rows", load()?);
    Ok(())
}

fn main() {}
