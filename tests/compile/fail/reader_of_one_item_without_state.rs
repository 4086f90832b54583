use batch_core::prelude::*;

#[reader]
fn count() -> Option<u32> {
    None
}

fn main() {}
