use batch_core::prelude::*;

pub struct Ledger;

impl Ledger {
    #[step]
    pub fn close(day: u8) -> u8 {
        day
    }
}

fn main() {
    Ledger::close(1);
}
