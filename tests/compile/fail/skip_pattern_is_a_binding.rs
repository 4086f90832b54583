use batch_core::prelude::*;

#[reader]
fn numbers() -> Vec<u32> {
    vec![1, 2, 3]
}

#[writer]
fn print(number: &u32) {
    println!("{number}");
}

#[derive(Debug, thiserror::Error)]
enum Invalid {
    #[error("too big")]
    TooBig,
}

#[processor]
fn check(number: u32) -> Result<u32, Invalid> {
    if number > 9 { Err(Invalid::TooBig) } else { Ok(number) }
}

#[step]
fn copy() -> impl ChunkStep {
    read(numbers::with()).process(check::with()).skip(10, when!(TooBgi)).write(print::with())
}

fn main() {}
