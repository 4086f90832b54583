use batch_core::prelude::*;

#[derive(serde::Deserialize)]
struct Order {
    id: i64,
}

#[step]
fn load(file: &Path) -> impl ChunkStep {
    read(Csv::<Order>::from(file)).write(Table::new("orders")).skip(1, when!(_))
}

fn main() {}
