use batch_core::prelude::*;

fn tidy() -> std::io::Result<()> {
    std::fs::remove_file("orders.csv")
}

#[job]
fn nightly() -> JobResult {
    tidy()?;
    Ok(())
}

fn main() {}
