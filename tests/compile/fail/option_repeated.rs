use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[writer]
fn print(number: &u32) {
    println!("{number}");
}

#[step(chunk = 100, chunk = 200)]
fn copy() -> impl ChunkStep {
    read(numbers::with()).write(print::with())
}

fn main() {}
