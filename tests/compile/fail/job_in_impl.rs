use batch_core::prelude::*;

#[step]
pub fn close() {}

pub struct Ledger;

impl Ledger {
    #[job]
    pub fn nightly() -> JobResult {
        close()
    }
}

fn main() {}
