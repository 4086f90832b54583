use batch_core::prelude::*;

#[step]
fn fetch(day: &str) {
    println!("{day}");
}

struct Day(&'static str);

#[job]
fn nightly() -> JobResult {
    for day in [Day("monday")] {
        fetch(day.0)?;
    }
    Ok(())
}

fn main() {}
