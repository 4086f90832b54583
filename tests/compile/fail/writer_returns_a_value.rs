use batch_core::prelude::*;

#[writer]
fn count(numbers: &[u32]) -> std::io::Result<usize> {
    Ok(numbers.len())
}

fn main() {}
