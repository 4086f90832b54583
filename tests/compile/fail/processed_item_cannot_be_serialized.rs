use batch_core::prelude::*;

struct Word(String);

#[processor]
fn wrap(line: String) -> Word {
    Word(line)
}

#[step]
fn copy(input: &Path, output: &Path) -> impl ChunkStep {
    read(Lines::from(input)).process(wrap::with()).write(CsvWriter::to(output))
}

fn main() {}
