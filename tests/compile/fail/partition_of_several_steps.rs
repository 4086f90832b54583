use batch_core::prelude::*;

#[step]
fn fetch(day: &str) {
    println!("{day}");
}

#[step]
fn cleanup() {}

#[job]
fn nightly(days: Vec<String>) -> JobResult {
    partition(days, |day| {
        fetch(day)?;
        cleanup()
    })?;
    Ok(())
}

fn main() {}
