use batch_core::prelude::*;

#[processor(flat)]
fn double(number: u32) -> u32 {
    number * 2
}

fn main() {}
