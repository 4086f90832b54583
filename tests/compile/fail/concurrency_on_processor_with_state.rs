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
fn sum(number: u32, #[state] total: &mut u32) -> u32 {
    *total += number;
    *total
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).process(sum::with()).concurrency(4).write(print::with())
}

fn main() {}
