use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[writer]
fn sum(number: &u32, #[state] total: &mut u32) {
    *total += number;
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).write(sum::with()).concurrency(4)
}

fn main() {}
