use batch_core::prelude::*;

#[step]
fn load(file: &str) -> impl ChunkStep {
    read(Lines::from(file)).write(LinesWriter::to("copy.txt"))
}

#[step]
#[deny(unused_must_use)]
fn both() {
    load("a.txt");
}

fn main() {
    both();
}
