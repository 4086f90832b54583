use batch_core::prelude::*;

pub struct Billing;

impl Billing {
    #[step]
    pub fn close(&self) {}
}

fn main() {}
