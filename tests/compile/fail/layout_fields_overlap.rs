use batch_core::prelude::*;

#[derive(FixedLayout)]
pub struct Customer {
    #[fixed(at = 1..=8)]
    pub id: u32,
    #[fixed(at = 8..=20)]
    pub name: String,
}

fn main() {}
