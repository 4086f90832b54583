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
fn nightly(full: bool) -> JobResult {
    let rows;
    if full {
        rows = load()?;
    }
    report(rows)
}

fn main() {}
