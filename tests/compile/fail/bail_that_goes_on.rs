use batch_core::prelude::*;

#[step]
fn load() -> u64 {
    1
}

macro_rules! bail {
    () => {
        println!("giving up")
    };
}

#[job]
fn nightly() -> JobResult {
    if load().is_err() {
        bail!();
    }
    Ok(())
}

fn main() {}
