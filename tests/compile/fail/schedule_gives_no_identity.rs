use batch_core::prelude::*;

#[step]
fn close(_day: Date) {}

#[job(schedule = "0 30 2 * * *")]
fn nightly(#[param(default = "2027-01-01")] day: Date) -> JobResult {
    close(day)
}

fn main() {}
