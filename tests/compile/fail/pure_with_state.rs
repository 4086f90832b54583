use batch_core::prelude::*;

#[processor(pure)]
fn sum(number: u32, #[state] total: &mut u32) -> u32 {
    *total += number;
    *total
}

fn main() {}
