use batch_core::prelude::*;

#[step]
fn wait(#[state] since: &mut std::time::Instant) -> Repeat {
    if since.elapsed().as_secs() > 1 { Repeat::Done(()) } else { Repeat::Again }
}

fn main() {}
