use batch_core::prelude::*;

use self::load as Load;

#[step]
fn load() -> u64 {
    1
}

#[job]
fn nightly() -> JobResult<u64> {
    Ok(Load() + load()?)
}

fn main() {
    App::new().job::<nightly>().run();
}
