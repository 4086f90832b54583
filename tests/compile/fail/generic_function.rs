use batch_core::prelude::*;

#[writer]
fn print<T: std::fmt::Display>(item: &T) {
    println!("{item}");
}

fn main() {}
