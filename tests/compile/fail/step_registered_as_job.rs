use batch_core::prelude::*;

#[step]
fn cleanup() {}

pub fn app() -> App {
    App::new().job::<cleanup>()
}

fn main() {}
