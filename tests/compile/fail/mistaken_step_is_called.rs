use batch_core::prelude::*;

#[step(rerun = true)]
fn load() -> u64 {
    7
}

pub fn app() -> App {
    App::new().job::<nightly>()
}

#[job]
fn nightly() -> JobResult {
    let rows = load()?;
    if rows > 0 { Ok(()) } else { Err("empty".into()) }
}

fn main() {}
