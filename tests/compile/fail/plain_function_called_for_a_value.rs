use batch_core::prelude::*;

#[step]
fn report(rows: u64) {
    println!("{rows} rows");
}

fn guess() -> u64 {
    7
}

#[job]
fn nightly() -> JobResult {
    let rows = guess();
    report(rows)
}

fn main() {}
