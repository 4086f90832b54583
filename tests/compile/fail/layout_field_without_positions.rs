use batch_core::prelude::*;

#[derive(FixedLayout)]
pub struct Customer {
    #[fixed(at = 1..=8)]
    pub id: u32,
    pub name: String,
}

fn main() {}
