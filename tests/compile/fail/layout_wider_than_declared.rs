use batch_core::prelude::*;

#[derive(FixedLayout)]
#[fixed(width = 6)]
pub struct Customer {
    #[fixed(at = 1..=8)]
    pub id: u32,
}

fn main() {}
