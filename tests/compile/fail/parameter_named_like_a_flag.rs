use batch_core::prelude::*;

#[step]
fn fetch(day: &str) {
    println!("{day}");
}

#[job]
fn nightly(database: String) -> JobResult {
    fetch(&database)
}

fn main() {}
