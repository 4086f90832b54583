use batch_core::prelude::*;

#[step]
fn upload(token: Secret<String>) {
    println!("{}", token.expose().len());
}

#[job]
fn nightly() -> JobResult {
    upload(Secret::new("hunter2".to_owned()))
}

fn main() {}
