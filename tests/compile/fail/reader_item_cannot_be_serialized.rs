use batch_core::prelude::*;

struct Order;

#[reader]
fn orders() -> Vec<Order> {
    vec![Order]
}

fn main() {}
