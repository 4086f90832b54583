use batch_core::prelude::*;

#[derive(FixedLayout)]
pub struct Customer {
    #[fixed(at = 0..=8)]
    pub id: u32,
}

fn main() {}
