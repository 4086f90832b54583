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

#[processor]
fn spell(number: u32) -> String {
    number.to_string()
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with())
        .process(spell::with())
        .process(double::with())
        .skip(10, when!(_))
        .write(print::with())
}

fn main() {}
