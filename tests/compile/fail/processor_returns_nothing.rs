use batch_core::prelude::*;

#[processor]
fn print(number: u32) {
    println!("{number}");
}

fn main() {}
