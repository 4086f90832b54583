use batch_core::prelude::*;

#[step(chunk = 100)]
fn cleanup() {}

fn main() {}
