use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    7
}

#[step]
fn report(rows: u64) {
    println!("{rows} rows");
}

#[job]
fn nightly() -> JobResult {
    report(rows)?;
    let rows = load()?;
    report(rows)
}

fn main() {}
