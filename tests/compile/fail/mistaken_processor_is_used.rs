use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[writer]
fn print(number: &u32) {
    println!("{number}");
}

#[processor(puer)]
fn double(number: u32) -> u32 {
    number * 2
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).process(double::with()).skip(1, when!(_)).write(print::with())
}

fn main() {}
