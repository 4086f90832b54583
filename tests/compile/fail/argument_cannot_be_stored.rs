use batch_core::prelude::*;

struct Rate(f64);

#[step]
fn apply(rate: &Rate) {
    println!("{}", rate.0);
}

#[job]
fn nightly() -> JobResult {
    apply(&Rate(0.19))
}

fn main() {}
