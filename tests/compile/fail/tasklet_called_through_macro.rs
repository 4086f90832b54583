use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

macro_rules! go {
    () => {
        load()
    };
}

#[job]
fn nightly() -> JobResult<u64> {
    go!();
    load()
}

fn main() {
    App::new().job::<nightly>().run();
}
