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
fn length(word: String) -> u32 {
    word.len() as u32
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).process(length::with()).write(print::with())
}

fn main() {}
