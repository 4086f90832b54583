use batch_core::prelude::*;

struct Factor(u32);

#[processor]
fn scale(number: u32, factor: Factor) -> u32 {
    number * factor.0
}

fn main() {}
