use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly() -> JobResult<u64> {
    macro_rules! go {
        () => {
            load()
        };
    }
    let first = go!();
    Ok(first + load()?)
}

fn main() {
    App::new().job::<nightly>().run();
}
