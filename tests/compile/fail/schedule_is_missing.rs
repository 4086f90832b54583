use batch_core::prelude::*;

#[step]
fn close(_day: Date) {}

#[job]
fn nightly(#[param(from_fire = Fire::date)] day: Date) -> JobResult {
    close(day)
}

fn main() {}
