use batch_core::prelude::*;

#[step]
fn fetch(day: &str) {
    println!("{day}");
}

#[job]
fn nightly(days: Vec<String>) -> JobResult {
    partition(days, |day| fetch(day)).threads(0)?;
    Ok(())
}

fn main() {}
