use batch_core::prelude::*;

#[writer]
fn sum(number: &u32, total: &mut u32) {
    *total += number;
}

fn main() {}
