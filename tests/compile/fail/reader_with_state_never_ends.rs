use batch_core::prelude::*;

#[reader]
fn count(#[state] next: &mut u32) -> u32 {
    *next += 1;
    *next
}

fn main() {}
