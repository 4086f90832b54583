use batch_core::prelude::*;

fn main() {
    let _ = schedule!("0 30 2 *");
}
