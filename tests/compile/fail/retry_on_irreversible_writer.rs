use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[writer]
fn send(numbers: &[u32]) -> std::io::Result<()> {
    println!("{numbers:?}");
    Ok(())
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).write(send::with()).retry(3, when!(_))
}

fn main() {}
