use batch_core::prelude::*;

#[step]
fn mail(#[resorce] server: &String) {
    println!("{server}");
}

fn main() {}
