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
fn spell(number: u32) -> String {
    number.to_string()
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).process(spell::with()).write(print::with())
}

fn main() {}
