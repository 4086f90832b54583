use batch_core::prelude::*;

fn log(message: &str) {
    println!("{message}");
}

#[step(listener = log)]
fn cleanup() {}

fn main() {}
