use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[writer]
fn print(number: &u32) {
    println!("{number}");
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).retry(3, when!(_)).write(print::with())
}

fn main() {}
