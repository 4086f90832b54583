use batch_core::prelude::*;

#[step(start_limit = 0)]
fn cleanup() {}

fn main() {}
