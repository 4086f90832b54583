//! Skip and retry.

use std::time::Duration;

use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
use batch_core::{ErrorKind, Stage};

use crate::support::*;

#[step]
fn skip_writes(last: u32) -> impl ChunkStep {
    read(numbers::with(last)).write(store::with()).skip(Limit::UNLIMITED, when!(_))
}

#[test]
fn what_a_failed_write_had_inserted_is_rolled_back() {
    let (world, mut test) = world_and_test();
    world.fail("write 2", ALWAYS);
    world.fail("write 4", ALWAYS);
    let outcome = test.run(skip_writes::with(5));
    assert_eq!(ids(&test), [1, 3, 5]);
    let skips: Vec<_> =
        outcome.skips.iter().map(|skip| (skip.stage, skip.text(), skip.error.as_str())).collect();
    assert_eq!(
        skips,
        [
            (Stage::Write, "2".into(), "write 2 failed"),
            (Stage::Write, "4".into(), "write 4 failed")
        ]
    );
}

#[writer(idempotent)]
fn refuse(ids: &[u32], #[resource] world: &World) -> Result<(), String> {
    ids.iter().try_for_each(|id| world.check(format!("write {id}")))
}

#[step]
fn skip_beside_a_file(output: &Path) -> impl ChunkStep {
    read(numbers::with(5)).write((JsonLinesWriter::to(output), store::with())).skip(2, when!(_))
}

#[test]
fn a_file_is_rolled_back_with_the_table_beside_it() {
    let (world, mut test) = world_and_test();
    world.fail("write 2", ALWAYS);
    world.fail("write 4", ALWAYS);
    let output = test.path("ids.jsonl");
    test.crash::<skip_beside_a_file>(Point::BeforeCommit(1));
    assert_eq!(test.run(skip_beside_a_file::with(&output)).status, Status::Crashed);
    assert_eq!(test.run(skip_beside_a_file::with(&output)).completed().skipped, 2);
    assert_eq!(std::fs::read_to_string(output).unwrap(), "1\n3\n5\n");
    assert_eq!(ids(&test), [1, 3, 5]);
}

#[step]
fn skip_idempotent() -> impl ChunkStep {
    read(numbers::with(9)).write(refuse::with()).skip(1, when!(_))
}

#[test]
fn an_idempotent_writer_is_narrowed_down_too() {
    let (world, mut test) = world_and_test();
    world.fail("write 6", ALWAYS);
    let outcome = test.run(skip_idempotent::with());
    assert_eq!((outcome.counts.written, outcome.skips[0].text()), (8, "6".into()));
}

#[step(chunk = 2)]
fn limited(input: &Path, #[tunable] limit: u64) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).skip(limit, when!(_)).write(Table::new("ids"))
}

#[test]
fn a_restart_does_not_renew_the_allowance() {
    let (_, mut test) = world_and_test();
    let input = id_file(&test, ["1", "a", "3", "b", "5", "c", "7"]);
    for _ in 0..2 {
        let outcome = test.run(limited::with(&input, 2));
        assert_eq!((outcome.counts.skipped, ids(&test)), (2, vec![1, 3]));
        let error = outcome.failed();
        assert!(error.contains("line 7") && error.contains("limit of 2"), "{error}");
    }
    let outcome = test.run(limited::with(&input, 3));
    assert_eq!(
        (outcome.status, outcome.skips.len(), ids(&test)),
        (Status::Completed, 3, vec![1, 3, 5, 7])
    );
}

#[step]
fn two_rules(input: &Path) -> impl ChunkStep {
    let duplicates = SkipRule::new(2, when!(RecordError::Duplicate(_)));
    read(Csv::<Id>::from(input))
        .write(Table::new("ids"))
        .skip_rule(duplicates)
        .skip(1, when!(RecordError::Refused(_)))
}

#[test]
fn each_rule_has_its_own_limit() {
    for (input, status) in [([1, 1, 1, 0], Status::Completed), ([1, 1, 0, 0], Status::Failed)] {
        let mut test = Test::new();
        test.execute("CREATE TABLE ids (id BIGINT PRIMARY KEY CHECK (id > 0))");
        assert_eq!(test.run(two_rules::with(&id_file(&test, input))).status, status);
    }
}

#[step]
fn by_share(input: &Path, output: &Path, #[tunable] percent: f64) -> impl ChunkStep {
    read(Csv::<Id>::from(input))
        .skip(Limit::percent(percent), when!(_))
        .write(CsvWriter::to(output))
}

#[test]
fn a_share_is_judged_on_the_whole_input_before_the_output_appears() {
    let mut test = Test::new();
    let (input, output) = (id_file(&test, ["x", "2", "3", "4"]), test.path("out.csv"));
    assert!(test.run(by_share::with(&input, &output, 24.0)).failed().contains("1 of 4 records"));
    assert!(!output.exists());
    test.run(by_share::with(&input, &output, 25.0)).completed();
    assert_eq!(std::fs::read_to_string(output).unwrap(), "id\n2\n3\n4\n");
}

#[test]
fn a_missing_table_is_never_skipped_even_when_user_code_rewords_the_error() {
    let (_, mut test) = world_and_test();
    test.execute("DROP TABLE ids");
    let outcome = test.run(skip_writes::with(5));
    assert_eq!(outcome.counts.skipped, 0);
    assert!(outcome.failed().contains("no such table"));
}

#[writer]
fn store_and_count(
    id: &u32,
    transaction: &Transaction,
    #[resource] world: &World,
) -> Result<(), String> {
    transaction.execute("INSERT INTO ids VALUES ($1)", id).unwrap();
    world.note(transaction.query_one::<u32>("SELECT count(*) FROM ids", ()).unwrap());
    world.check("write")
}

const SLOWLY: Retry = Retry::attempts(3).fixed(Duration::from_secs(60));

#[step]
fn retry_then_skip() -> impl ChunkStep {
    read(numbers::with(1)).write(store_and_count::with()).retry(SLOWLY, when!(_)).skip(1, when!(_))
}

#[test]
fn each_attempt_starts_from_a_rollback_and_then_skip_gets_its_turn() {
    for (failures, written) in [(2, 1), (3, 0)] {
        let (world, mut test) = world_and_test();
        world.fail("write", failures);
        let counts = test.run(retry_then_skip::with()).completed();
        assert_eq!(world.log(), ["1", "1", "1"]);
        assert_eq!((counts.retried, counts.written, counts.skipped), (2, written, 1 - written));
        assert_eq!(ids(&test).len() as u64, written);
    }
}

#[processor]
fn tally(
    id: u32,
    #[state] sum: &mut u32,
    transaction: &Transaction,
    #[resource] world: &World,
) -> Result<u32, String> {
    *sum += id;
    transaction.execute("INSERT INTO ids VALUES ($1)", id).unwrap();
    world.check(format!("process {id}")).map(|()| *sum)
}

#[step]
fn retry_processor() -> impl ChunkStep {
    read(numbers::with(4))
        .process(tally::with())
        .retry(2, when!(_))
        .skip(1, when!(_))
        .write(refuse::with())
}

#[test]
fn a_failed_processor_call_leaves_neither_state_nor_rows() {
    let (world, mut test) = world_and_test();
    world.fail("process 2", 1);
    world.fail("process 3", ALWAYS);
    let sums = test.collect::<retry_processor, u32>();
    test.run(retry_processor::with()).completed();
    assert_eq!((sums.items(), ids(&test)), (vec![1, 3, 7], vec![1, 2, 4]));
}

#[step(retry(SLOWLY, when!(_)))]
fn flaky(transaction: &Transaction, #[resource] world: &World) -> Result<(), String> {
    transaction.execute("INSERT INTO ids VALUES (1)", ()).unwrap();
    world.attempt("flaky")
}

#[test]
fn a_tasklet_is_retried_from_a_rollback() {
    let (world, mut test) = world_and_test();
    world.fail("flaky", 5);
    test.run(flaky::with()).failed();
    assert_eq!((world.log().len(), ids(&test)), (3, vec![]));
    assert_eq!(test.run(flaky::with()).counts.retried, 2);
    assert_eq!(ids(&test), [1]);
}

#[job]
fn flaky_job() -> JobResult {
    flaky()?;
    Ok(())
}

#[test]
fn a_stop_interrupts_the_back_off() {
    let (world, app) = world_and_app();
    world.fail("flaky", 1);
    let running = app.start(flaky_job::with());
    world.wait_for("flaky");
    running.stop();
    assert_eq!(running.wait().unwrap_err().kind(), ErrorKind::Stopped);
    assert_eq!(world.log().len(), 1);
    app.launch(flaky_job::with()).unwrap();
}

#[step]
fn reject(output: &Path) -> impl ChunkStep {
    read(Skips::of::<limited>()).write(RejectsWriter::to(output))
}

#[job]
fn load_and_reject(input: PathBuf, output: PathBuf) -> JobResult {
    limited(&input, 1000)?;
    reject(&output)?;
    Ok(())
}

#[test]
fn a_later_step_reads_the_skips() {
    let (_, mut test) = world_and_test();
    let bad: Vec<_> = (0..450).map(|index| format!("x{index}")).collect();
    let call = load_and_reject::with(
        id_file(&test, bad.iter().flat_map(|bad| ["1", bad])),
        test.path("rejects.csv"),
    );
    test.fail::<reject>(Point::Item(300));
    test.run(call.clone()).failed();
    test.run(call).completed();
    assert_eq!(
        std::fs::read_to_string(test.path("rejects.csv")).unwrap(),
        format!("id\n{}\n", bad.join("\n"))
    );
}

#[cfg(target_os = "linux")]
mod pipes {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use batch_core::prelude::*;

    use crate::support::*;

    fn pipe_of(ids: &[u32]) -> (std::io::PipeReader, PathBuf) {
        let (pipe, mut feed) = std::io::pipe().unwrap();
        ids.iter().for_each(|id| writeln!(feed, r#"{{"id":{id}}}"#).unwrap());
        let path = format!("/dev/fd/{}", pipe.as_raw_fd());
        (pipe, path.into())
    }

    #[step(chunk = 2)]
    fn load_lines(file: &Path) -> impl ChunkStep {
        read(JsonLines::<Id>::from(file)).write(Table::new("small"))
    }

    #[test]
    fn a_pipe_is_not_opened_again_to_look_for_a_bad_row() {
        let (_, mut test) = world_and_test();
        test.execute("CREATE TABLE small (id BIGINT CHECK (id < 9))");
        let (_pipe, path) = pipe_of(&[1, 10, 3]);
        let error = test.run(load_lines::with(&path)).failed();
        assert!(error.contains("line 2"), "{error}");
    }

    #[writer]
    fn flaky(_: &[Id], #[resource] world: &World) -> batch_core::Result<()> {
        let outage = |text| batch_core::Error::with_kind(batch_core::ErrorKind::Transient, text);
        world.check("connect").map_err(outage)
    }

    #[step]
    fn send_lines(file: &Path) -> impl ChunkStep {
        read(JsonLines::<Id>::from(file)).write(flaky::with())
    }

    #[test]
    fn a_pipe_is_not_opened_again_after_an_outage() {
        let (world, mut test) = world_and_test();
        world.fail("connect", 1);
        let (_pipe, path) = pipe_of(&[1]);
        assert!(test.run(send_lines::with(&path)).failed().contains("cannot be read again"));
    }
}
