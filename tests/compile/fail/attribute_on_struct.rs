use batch_core::prelude::*;

#[reader]
pub struct Orders;

fn main() {}
