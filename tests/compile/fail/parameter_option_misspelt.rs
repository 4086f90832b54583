use batch_core::prelude::*;

#[step]
fn fetch(day: &str) {
    println!("{day}");
}

#[job]
fn nightly(#[param(identifing = false)] day: String) -> JobResult {
    fetch(&day)
}

fn main() {}
