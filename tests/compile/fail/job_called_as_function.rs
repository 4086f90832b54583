use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly() -> JobResult<u64> {
    load()
}

fn main() {
    let _ = nightly();
}
