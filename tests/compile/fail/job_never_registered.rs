#![deny(dead_code)]

use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly() -> JobResult<u64> {
    load()
}

#[job]
fn forgotten() -> JobResult<u64> {
    load()
}

fn main() {
    App::new().job::<nightly>().run();
}
