use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[processor]
fn double(number: u32) -> u32 {
    number * 2
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).process(double::with())
}

fn main() {}
