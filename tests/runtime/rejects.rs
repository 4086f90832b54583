//! Skipped records, on their way back to a file.

use batch_core::prelude::*;
use batch_core::testing::Point;

use crate::support::*;

#[processor(flat)]
fn thrice(id: Id) -> [u32; 3] {
    [0, 1, 2].map(|part| id.id * 10 + part)
}

#[step]
fn spread(file: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(file)).process(thrice::with()).write(store::with()).skip(9, when!(_))
}

#[step(chunk = 1)]
fn reject(file: &Path) -> impl ChunkStep {
    read(Skips::of::<spread>()).write(RejectsWriter::to(file))
}

#[job]
fn spread_and_reject(input: PathBuf, rejects: PathBuf) -> JobResult<u64> {
    let skipped = spread(&input)?.skipped;
    reject(&rejects)?;
    Ok(skipped)
}

#[test]
fn a_record_is_rejected_once_however_many_of_its_items_were_skipped() {
    let (world, mut test) = world_and_test();
    ["write 20", "write 22"].into_iter().for_each(|write| world.fail(write, ALWAYS));
    let call = spread_and_reject::with(id_file(&test, [1, 2, 2, 3]), test.path("rejects.csv"));
    test.crash::<reject>(Point::Item(2));
    test.run(call.clone());
    assert_eq!(test.run(call).completed(), 4);
    assert_eq!(std::fs::read_to_string(test.path("rejects.csv")).unwrap(), "id\n2\n2\n");
}
