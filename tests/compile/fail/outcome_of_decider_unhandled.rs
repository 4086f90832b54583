use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[derive(serde::Serialize, serde::Deserialize)]
enum Verdict {
    Clean,
    Dirty,
}

#[step]
fn decide() -> Verdict {
    Verdict::Dirty
}

#[job]
fn nightly() -> JobResult {
    match decide()? {
        Verdict::Clean => cleanup()?,
    }
    Ok(())
}

fn main() {}
