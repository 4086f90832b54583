use batch_core::prelude::*;

#[step]
#[processor]
fn double(number: u32) -> u32 {
    number * 2
}

fn main() {}
