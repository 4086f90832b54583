use batch_core::prelude::*;

#[step]
fn close(_day: Date) {}

#[job(schedule = "0 30 2 * * *")]
fn nightly(#[param(from_fire = Fire::timestamp)] day: Date) -> JobResult {
    close(day)
}

fn main() {}
