use batch_core::prelude::*;

#[derive(Default)]
struct Total(u32);

#[processor]
fn sum(number: u32, #[state] total: &mut Total) -> u32 {
    total.0 += number;
    total.0
}

fn main() {}
