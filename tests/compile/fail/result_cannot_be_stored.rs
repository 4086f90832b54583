use batch_core::prelude::*;

#[step]
fn open() -> std::io::Result<std::fs::File> {
    std::fs::File::open("orders.csv")
}

#[job]
fn nightly() -> JobResult {
    open()?;
    Ok(())
}

fn main() {}
