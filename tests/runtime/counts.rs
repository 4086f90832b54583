//! Chunks, counts and the order of work.

use batch_core::prelude::*;

use crate::support::*;

#[writer]
fn note_chunks(ids: &[u32], #[resource] world: &World) {
    world.note(format!("write {ids:?}"));
}

#[step(chunk = chunk)]
fn chunked(last: u32, chunk: usize) -> impl ChunkStep {
    read(numbers::with(last)).write(note_chunks::with())
}

#[test]
fn the_writer_never_sees_an_empty_chunk() {
    for (items, chunks) in [(5, 3), (4, 2), (0, 0)] {
        let (world, mut test) = world_and_test();
        let counts = test.run(chunked::with(items, 2)).completed();
        assert_eq!(
            (counts.chunks, counts.read, counts.written),
            (chunks, items.into(), items.into())
        );
        assert_eq!(world.log().len() as u64, chunks);
    }
}

#[test]
fn a_chunk_size_of_zero_fails_and_a_huge_one_is_one_chunk() {
    let (_, mut test) = world_and_test();
    assert!(test.run(chunked::with(3, 0)).failed().contains("chunk size is 0"));
    assert_eq!(test.run(chunked::with(3, usize::MAX)).completed().chunks, 1);
}

#[processor]
fn drop_two(id: u32, #[resource] world: &World) -> Option<u32> {
    world.note(id);
    (id != 2).then_some(id)
}

#[step]
fn filter_and_skip() -> impl ChunkStep {
    read(numbers::with(6)).process(drop_two::with()).write(store::with()).skip(1, when!(_))
}

#[test]
fn narrowing_a_write_down_does_not_run_processors_again() {
    let (world, mut test) = world_and_test();
    world.fail("write 4", ALWAYS);
    let counts = test.run(filter_and_skip::with()).completed();
    assert_eq!((counts.read, counts.filtered, counts.skipped, counts.written), (6, 1, 1, 4));
    assert_eq!(world.log().len(), 6);
    assert_eq!(ids(&test), [1, 3, 5, 6]);
}

#[processor]
fn add_up(id: u32, #[state] sum: &mut u32, #[resource] world: &World) -> u32 {
    *sum += id;
    world.note(*sum);
    id
}

#[step(chunk = 5)]
fn running_sum() -> impl ChunkStep {
    read(numbers::with(10)).process(add_up::with()).write(store::with())
}

#[test]
fn state_is_restored_as_of_the_last_commit() {
    let (world, mut test) = world_and_test();
    world.fail("write 7", 1);
    assert!(test.run(running_sum::with()).failed().contains("write 7 failed"));
    assert_eq!(ids(&test), up_to(5));
    world.take_log();
    test.run(running_sum::with()).completed();
    assert_eq!(world.log(), ["21", "28", "36", "45", "55"]);
    assert_eq!(ids(&test), up_to(10));
}

#[processor]
fn count_committed(
    row: Id,
    database: &Database,
    #[resource] world: &World,
) -> batch_core::Result<Id> {
    world.note(database.connect()?.query_one::<u32>("SELECT count(*) FROM ids", ())?);
    Ok(row)
}

#[step(chunk = 2)]
fn look_at_own_output(input: &Path, #[resource] database: &Database) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).process(count_committed::with(database)).write(Table::new("ids"))
}

#[test]
fn a_chunk_is_committed_before_a_processor_sees_the_next() {
    let (world, test) = world_and_test();
    let database = test.database().clone();
    let mut test = test.resource(database);
    test.run(look_at_own_output::with(&id_file(&test, 1..=5))).completed();
    assert_eq!(world.log(), ["0", "0", "2", "2", "4"]);
}

#[processor(pure)]
fn panic_at(row: Id, bad: u32) -> Id {
    assert!(row.id != bad, "no {bad}, please");
    row
}

#[step(chunk = 10)]
fn run_ahead(input: &Path, #[tunable] bad: u32) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).process(panic_at::with(bad)).write(Table::new("ids"))
}

#[test]
fn a_panic_ahead_of_the_writer_fails_the_step_and_earlier_chunks_commit() {
    let (_, mut test) = world_and_test();
    let input = id_file(&test, 1..=5000);
    let error = test.run(run_ahead::with(&input, 3456)).failed();
    assert!(error.ends_with("ids.csv, line 3457: panicked: no 3456, please"), "{error}");
    assert_eq!(ids(&test), up_to(3450));
    test.run(run_ahead::with(&input, 0)).completed();
    assert_eq!(ids(&test), up_to(5000));
}

#[test]
fn chunks_that_shared_a_transaction_with_a_failed_one_still_commit() {
    let tables = [
        "CREATE TABLE ids (id BIGINT CHECK (id <> 3456))",
        "CREATE TABLE ids (id BIGINT UNIQUE ON CONFLICT ROLLBACK); INSERT INTO ids VALUES (3456)",
        "CREATE TABLE known (id INTEGER PRIMARY KEY);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) INSERT INTO known SELECT i FROM n WHERE i <> 3456;
         CREATE TABLE ids (id BIGINT REFERENCES known DEFERRABLE INITIALLY DEFERRED)",
    ];
    for table in tables {
        let mut test = batch_core::testing::Test::new();
        test.execute(table);
        let outcome = test.run(run_ahead::with(&id_file(&test, 1..=5000), 0));
        assert_eq!((outcome.status, outcome.counts.written), (Status::Failed, 3450), "{table}");
        assert_eq!(
            test.query::<u32>("SELECT id FROM ids WHERE id <> 3456 ORDER BY id"),
            up_to(3450)
        );
    }
}

#[processor(pure)]
fn number_of(row: Id) -> u32 {
    row.id
}

#[step(chunk = 10)]
fn share_with_own_writer(input: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).process(number_of::with()).write(store::with())
}

#[test]
fn a_writer_that_fails_once_in_a_shared_transaction_fails_the_step() {
    let (world, mut test) = world_and_test();
    let input = id_file(&test, 1..=500);
    world.fail("write 345", 1);
    test.run(share_with_own_writer::with(&input)).failed();
    assert_eq!(ids(&test), up_to(340));
    test.run(share_with_own_writer::with(&input)).completed();
    assert_eq!(ids(&test), up_to(500));
}

#[step(chunk = 7)]
fn copy_to_table(input: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).write(Table::new("ids")).skip(9, when!(_))
}

#[step(chunk = 7)]
fn copy_to_file(input: &Path, output: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).write(CsvWriter::to(output))
}

/// The input is long enough for each thread to get a turn at serializing.
#[test]
fn the_output_is_the_same_whichever_thread_serializes_it() {
    let mut test = batch_core::testing::Test::new();
    test.execute("CREATE TABLE ids (id INTEGER PRIMARY KEY CHECK (id % 20000 <> 0))");
    let (input, output) = (id_file(&test, 1..=150_000), test.path("copy.csv"));
    test.run(copy_to_file::with(&input, &output)).completed();
    assert!(std::fs::read(&input).unwrap() == std::fs::read(output).unwrap());
    assert_eq!(test.run(copy_to_table::with(&input)).completed().skipped, 7);
    assert!(ids(&test).into_iter().eq((1..=150_000).filter(|id| id % 20_000 != 0)));
}
