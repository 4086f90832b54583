use batch_core::prelude::*;

#[step]
fn load() {}

#[job]
fn nightly() -> JobResult {
    let loaded = {
        let outcome = load();
        outcome.inspect_err(|failure| println!("{failure}"))
    };
    if loaded.is_ok() {
        println!("done");
    }
    Ok(())
}

fn main() {}
