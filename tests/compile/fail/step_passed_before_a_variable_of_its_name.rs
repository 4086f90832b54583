use batch_core::prelude::*;

#[step]
fn price(cents: u64) -> u64 {
    cents * 2
}

#[job]
fn nightly(cents: Option<u64>) -> JobResult<u64> {
    let doubled = cents.map(price);
    let price = self::price(1)?;
    Ok(price + doubled.unwrap_or(0))
}

fn main() {}
