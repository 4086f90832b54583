use batch_core::prelude::*;

#[derive(serde::Serialize)]
struct Order {
    id: u32,
}

#[step]
fn copy() -> impl ChunkStep {
    read(Csv::<Order>::from("orders.csv")).write(Table::new("orders"))
}

fn main() {}
