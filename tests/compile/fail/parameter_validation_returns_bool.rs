use batch_core::prelude::*;

#[step]
fn report(rows: u64) {
    println!("{rows} rows");
}

#[job]
fn nightly(#[param(validate = |rows| *rows > 0)] rows: u64) -> JobResult {
    report(rows)
}

fn main() {}
