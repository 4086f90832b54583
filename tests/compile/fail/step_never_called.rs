#![deny(dead_code)]

use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[step]
pub(crate) fn forgotten(day: u8) -> u8 {
    day
}

#[job]
fn nightly() -> JobResult<u64> {
    load()
}

fn main() {
    App::new().job::<nightly>().run();
}
