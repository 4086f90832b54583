use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[writer]
fn say(words: &[String]) {
    println!("{words:?}");
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).write(say::with())
}

fn main() {}
