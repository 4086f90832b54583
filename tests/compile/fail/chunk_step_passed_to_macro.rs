use batch_core::prelude::*;

#[step]
fn load(file: &str) -> impl ChunkStep {
    read(Lines::from(file)).write(LinesWriter::to("copy.txt"))
}

macro_rules! go {
    ($step:ident) => {
        let _ = $step("a.txt");
    };
}

#[job]
fn nightly() -> JobResult<Counts> {
    go!(load);
    load("b.txt")
}

fn main() {
    App::new().job::<nightly>().run();
}
