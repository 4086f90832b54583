use batch_core::prelude::*;

#[step]
fn fetch(day: &str) {
    println!("{day}");
}

#[job]
fn nightly(days: Vec<String>) -> JobResult {
    partition(days, fetch)?;
    Ok(())
}

fn main() {}
