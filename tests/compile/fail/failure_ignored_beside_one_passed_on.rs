use batch_core::prelude::*;

#[step]
fn load() {}

#[step]
fn report() {}

#[job]
fn nightly() -> JobResult {
    let loaded = load();
    if loaded.is_ok() && report().is_ok() {
        println!("done");
    }
    loaded
}

fn main() {}
