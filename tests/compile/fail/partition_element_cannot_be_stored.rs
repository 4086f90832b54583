use batch_core::prelude::*;

#[step]
fn fetch(day: &str) {
    println!("{day}");
}

struct Day(&'static str);

#[job]
fn nightly() -> JobResult {
    partition([Day("monday")], |day| fetch(day.0))?;
    Ok(())
}

fn main() {}
