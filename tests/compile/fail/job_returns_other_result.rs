use batch_core::prelude::*;

#[step]
fn cleanup() {}

#[job]
fn nightly() -> std::io::Result<()> {
    cleanup()?;
    Ok(())
}

fn main() {}
