use batch_core::prelude::*;

#[writer]
fn print(numbers: Vec<u32>) {
    println!("{numbers:?}");
}

fn main() {}
