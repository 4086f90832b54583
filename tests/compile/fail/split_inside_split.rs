use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[step]
fn cleanup() {}

#[step]
fn report(rows: u64) {
    println!("{rows} rows");
}

#[job]
fn nightly() -> JobResult {
    split((load(), split((cleanup(), report(1)))))?;
    Ok(())
}

fn main() {}
