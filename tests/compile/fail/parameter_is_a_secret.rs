use batch_core::prelude::*;

#[step]
fn fetch(day: &str) {
    println!("{day}");
}

#[job]
fn nightly(token: Secret<String>) -> JobResult {
    fetch(token.expose())
}

fn main() {}
