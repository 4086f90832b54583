use batch_core::prelude::*;

#[step]
fn report(rows: u64) {
    println!("{rows} rows");
}

#[job]
fn nightly() -> JobResult {
    report("seven")?;
    Ok(())
}

fn main() {}
