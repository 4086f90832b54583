use batch_core::prelude::*;

#[step]
fn report(rows: u64) {
    println!("{rows} rows");
}

#[job]
fn nightly(sizes: Vec<u64>) -> JobResult {
    sizes.into_iter().for_each(report);
    report(0)
}

fn main() {}
