//! Random input, faults and crashes, against a simple model of the result.

use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
use batch_core::{Call, Stage, Step};
use serde::{Deserialize, Serialize};

use crate::support::World;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Fate {
    Good,
    Unreadable,
    Filtered,
    BadToProcess,
    BadToWrite,
    Flaky,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    id: u32,
    fate: Fate,
}

#[derive(Serialize)]
struct Row {
    id: u32,
    /// Neither the table nor JSON takes a NaN.
    value: f64,
}

fn judge(record: &Record, world: &World) -> Result<Option<Row>, String> {
    world.check(format!("process {}", record.id))?;
    match record.fate {
        Fate::Filtered => Ok(None),
        Fate::BadToProcess => Err("bad".into()),
        fate => Ok(Some(Row {
            id: record.id,
            value: if fate == Fate::BadToWrite { f64::NAN } else { 1.0 },
        })),
    }
}

#[processor(pure)]
fn pure(record: Record, #[resource] world: &World) -> Result<Option<Row>, String> {
    judge(&record, world)
}

#[processor]
fn impure(record: Record, #[resource] world: &World) -> Result<Option<Row>, String> {
    judge(&record, world)
}

#[writer]
fn insert(rows: &[Row], transaction: &Transaction) -> batch_core::Result<()> {
    rows.iter().try_for_each(|row| {
        transaction.execute("INSERT INTO rows VALUES (:id, :value)", row).map(drop)
    })
}

#[writer]
fn insert_flakily(
    rows: &[Row],
    transaction: &Transaction,
    #[resource] world: &World,
) -> Result<(), String> {
    insert(rows, transaction).map_err(|error| error.to_string())?;
    rows.iter().try_for_each(|row| world.check(format!("write {}", row.id)))
}

fn file_for(input: &Path) -> PathBuf {
    input.with_extension("jsonl")
}

/// A step with skipping on every stage, and a test of it.
macro_rules! scenario {
    ($name:ident: $processor:ident $(x $threads:literal)?, |$input:ident| $writer:expr $(, retry $retry:literal)? => $output:expr) => {
        mod $name {
            use super::*;

            #[step(chunk = chunk)]
            pub fn load($input: &Path, #[tunable] chunk: usize, #[tunable] limits: [u64; 3]) -> impl ChunkStep {
                read(Csv::<Record>::from($input))
                    .skip(limits[0], when!(_))
                    .process($processor::with())
                    $(.concurrency($threads))?
                    .retry(2, when!(error if error.ends_with("failed")))
                    .skip(limits[1], when!(_))
                    .write($writer)
                    $(.retry($retry, when!(_)))?
                    .skip(limits[2], when!(_))
            }

            #[test]
            fn equals_a_clean_run() {
                check::<load, _>(1, $output, |inputs, chunk, limits| load::with(&inputs[0], chunk, limits));
            }
        }
    };
}

scenario!(pure_to_table: pure, |input| Table::new("rows") => Output::Table);
scenario!(impure_to_table: impure, |input| Table::new("rows") => Output::Table);
scenario!(threads_to_table: pure x 4, |input| Table::new("rows") => Output::Table);
scenario!(concurrent_to_file: impure x 4, |input| JsonLinesWriter::to(file_for(input)) => Output::File);
scenario!(pure_to_file: pure, |input| JsonLinesWriter::to(file_for(input)) => Output::File);
scenario!(pure_to_function: pure, |input| insert::with() => Output::Table);
scenario!(pure_to_flaky_function: pure, |input| insert_flakily::with(), retry 2 => Output::Table);
scenario!(pure_to_both: pure, |input| (JsonLinesWriter::to(file_for(input)), Table::new("rows")) => Output::Both);

use pure_to_both::load as load_both;

#[job]
fn partitioned(
    inputs: Vec<PathBuf>,
    #[param(identifying = false)] chunk: usize,
    limits: Vec<u64>,
) -> JobResult {
    partition(inputs, |input| load_both(input, chunk, [limits[0], limits[1], limits[2]]))
        .threads(3)?;
    Ok(())
}

#[test]
fn partitions_equal_a_clean_run() {
    check::<load_both, _>(4, Output::Both, |inputs, chunk, limits| {
        partitioned::with(inputs.into(), chunk, limits.into())
    });
}

#[job]
fn side_by_side(
    left: PathBuf,
    right: PathBuf,
    #[param(identifying = false)] chunk: usize,
) -> JobResult {
    split((load_both(&left, chunk, [999; 3]), load_both(&right, chunk, [999; 3])))?;
    Ok(())
}

#[test]
fn a_split_equals_a_clean_run() {
    check::<load_both, _>(2, Output::Both, |inputs, chunk, _| {
        side_by_side::with(inputs[0].clone(), inputs[1].clone(), chunk)
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Table,
    File,
    Both,
}

/// Each limit is exactly the number of bad records, so a skip that is counted twice fails the run.
fn check<S: Step, T: batch_core::item::Stored>(
    files: u32,
    output: Output,
    call: impl Fn(&[PathBuf], usize, [u64; 3]) -> Call<T>,
) {
    for seed in 0..batch_tests::rounds(24) {
        let mut random = fastrand::Rng::with_seed(seed);
        let world = World::default();
        let mut test = Test::new().resource(world.clone());
        if random.bool() {
            test = test.on(Database::in_memory());
        }
        test.execute("CREATE TABLE rows (id BIGINT, value DOUBLE PRECISION NOT NULL)");
        let model: Vec<Vec<Record>> =
            (0..files).map(|file| records(file * 1000, &mut random)).collect();
        let inputs: Vec<_> = model
            .iter()
            .zip(0..)
            .map(|(records, file)| write_input(&test, file, records))
            .collect();
        let count =
            |fate| model.iter().flatten().filter(|record| record.fate == fate).count() as u64;
        let limits = [Fate::Unreadable, Fate::BadToProcess, Fate::BadToWrite].map(count);

        let mut strikes = random.u32(1..6);
        let outcome = loop {
            for record in model.iter().flatten().filter(|record| record.fate == Fate::Flaky) {
                world.fail(&format!("process {}", record.id), 1);
                world.fail(&format!("write {}", record.id), 1);
            }
            match (strikes.checked_sub(1), random.bool()) {
                (None, _) => {}
                (_, true) => test.crash::<S>(point(&mut random)),
                (_, false) => test.fail::<S>(point(&mut random)),
            }
            let outcome =
                test.run(call(&inputs, [1, 2, 3, 7, 20, 1000][random.usize(..6)], limits));
            let counts = outcome.counts;
            assert_eq!(
                counts.read,
                counts.written + counts.filtered + counts.skipped,
                "seed {seed}"
            );
            if outcome.status == Status::Completed {
                break outcome;
            }
            assert!(strikes > 0, "seed {seed}: {:?}", outcome.execution.error);
            strikes -= 1;
        };

        let is_written = |record: &&Record| matches!(record.fate, Fate::Good | Fate::Flaky);
        for ((records, input), file) in model.iter().zip(&inputs).zip(0..) {
            let expected: Vec<_> =
                records.iter().filter(is_written).map(|record| record.id).collect();
            if output != Output::File {
                assert_eq!(
                    test.query::<u32>(&format!(
                        "SELECT id FROM rows WHERE id / 1000 = {file} ORDER BY rowid"
                    )),
                    expected,
                    "seed {seed}"
                );
            }
            if output != Output::Table {
                let lines: String =
                    expected.iter().map(|id| format!("{{\"id\":{id},\"value\":1.0}}\n")).collect();
                assert_eq!(std::fs::read_to_string(file_for(input)).unwrap(), lines, "seed {seed}");
            }
            let here =
                outcome.skips.iter().filter(|skip| skip.place.starts_with(input.to_str().unwrap()));
            let skips: Vec<_> =
                here.map(|skip| (skip.place.clone(), skip.stage, skip.text())).collect();
            assert_eq!(skips, expected_skips(input, records), "seed {seed}");
        }
        let counts = outcome.counts;
        let expected =
            (count(Fate::Good) + count(Fate::Flaky), count(Fate::Filtered), limits.iter().sum());
        assert_eq!((counts.written, counts.filtered, counts.skipped), expected, "seed {seed}");
    }
}

fn records(first: u32, random: &mut fastrand::Rng) -> Vec<Record> {
    let others =
        [Fate::Unreadable, Fate::Filtered, Fate::BadToProcess, Fate::BadToWrite, Fate::Flaky];
    let (length, rarity) = (random.u32(..60), random.usize(5..40));
    (first..first + length)
        .map(|id| Record {
            id,
            fate: others.get(random.usize(..rarity)).copied().unwrap_or(Fate::Good),
        })
        .collect()
}

fn line(record: &Record) -> String {
    let id = if record.fate == Fate::Unreadable { "?".into() } else { record.id.to_string() };
    format!("{id},{:?}", record.fate)
}

fn write_input(test: &Test, file: u32, records: &[Record]) -> PathBuf {
    test.file(
        &format!("{file}.csv"),
        format!(
            "id,fate\n{}",
            records.iter().map(|record| line(record) + "\n").collect::<String>()
        ),
    )
}

fn expected_skips(input: &Path, records: &[Record]) -> Vec<(String, Stage, String)> {
    let skip = |(record, number): (&Record, u32)| {
        let stage = match record.fate {
            Fate::Unreadable => Stage::Read,
            Fate::BadToProcess => Stage::Process,
            Fate::BadToWrite => Stage::Write,
            _ => return None,
        };
        Some((format!("{}, line {number}", input.display()), stage, line(record)))
    };
    records.iter().zip(2..).filter_map(skip).collect()
}

fn point(random: &mut fastrand::Rng) -> Point {
    let points = [Point::AfterWrite, Point::BeforeCommit, Point::AfterCommit, Point::AfterPublish];
    match points.get(random.usize(..5)) {
        Some(point) => point(random.u64(1..5)),
        None => Point::Item(random.u64(1..60)),
    }
}
