use batch_core::prelude::*;

#[reader]
fn count(#[state] next: u32) -> Option<u32> {
    Some(next)
}

fn main() {}
