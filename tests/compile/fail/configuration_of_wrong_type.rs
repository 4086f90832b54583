use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[writer]
fn print(number: &u32) {
    println!("{number}");
}

#[processor]
fn scale(number: u32, factor: &u32) -> u32 {
    number * factor
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).process(scale::with("3")).write(print::with())
}

fn main() {}
