use batch_core::prelude::*;

#[step]
fn fetch(day: &str) {
    println!("{day}");
}

#[job]
fn nightly(days: Vec<String>) -> JobResult {
    days.iter().try_for_each(|day| fetch(day))
}

fn main() {}
