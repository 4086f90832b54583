use batch_core::prelude::*;

#[reader(paged)]
fn pages() -> Vec<u32> {
    Vec::new()
}

fn main() {}
