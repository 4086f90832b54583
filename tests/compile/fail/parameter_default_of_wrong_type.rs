use batch_core::prelude::*;

#[step]
fn report(rows: u64) {
    println!("{rows} rows");
}

#[job]
fn nightly(#[param(default = 1.5)] rows: u64) -> JobResult {
    report(rows)
}

fn main() {}
