use batch_core::prelude::*;

#[processor(pure)]
fn look_up(number: u32, _transaction: &Transaction) -> u32 {
    number
}

fn main() {}
