use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[job]
fn nightly() {
    cleanup()?;
}

fn main() {}
