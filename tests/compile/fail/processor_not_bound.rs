use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[processor]
fn double(number: u32) -> u32 {
    number * 2
}

#[writer]
fn print(number: &u32) {
    println!("{number}");
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).process(double).write(print::with())
}

fn main() {}
