//! What the examples of 0.1.0 left unfinished resumes, and what they completed stays complete.
//!
//! `scripts/write-example-fixtures` made the fixtures. An instance is known by its absolute paths,
//! so they are unpacked in the folder where they were made, by one test at a time.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use batch_tests::for_pairings;
use batch_tests::process::{Ended, Process};
use batch_tests::program::{Pairing, Program};

const BINARY: &str = env!("CARGO_BIN_EXE_batch-examples");
const LOCK: &str = "/tmp/batch-upgrade/lock";
const FOLDER: &str = "/tmp/batch-upgrade/x";

const COMPLETED: [&str; 2] =
    ["import-orders --input ../x/in/a.csv", "convert-orders --input in/a.csv --output out/a.csv"];

/// Each with the file that it writes. The last was killed, and the others failed at a bad record.
const CONVERSIONS: [(&str, &str); 7] = [
    ("in/b.csv", "out/b.csv"),
    ("in/b.csv", "out/b.json"),
    ("in/b.csv", "out/b.jsonl.gz"),
    ("in/b.csv", "out/b.xml.zst"),
    ("in/long.csv", "out/long.csv.gz"),
    ("in/long.csv", "out/long.csv.zst"),
    ("in/c.csv", "out/c.jsonl"),
];

struct Upgraded {
    program: Program,
    _turn: File,
}

impl Upgraded {
    fn unpack(pairing: Pairing) -> Self {
        fs::create_dir_all(Path::new(LOCK).parent().unwrap()).unwrap();
        let turn = File::create(LOCK).unwrap();
        turn.lock().unwrap();
        _ = fs::remove_dir_all(FOLDER);
        fs::create_dir(FOLDER).unwrap();

        let fixture = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("../tests/fixtures/0.1.0/examples/{pairing:?}"));
        let mut tar = Command::new("tar");
        tar.arg("-xzf").arg(fixture.join("files.tar.gz")).current_dir(FOLDER);
        assert!(tar.status().unwrap().success());

        let mut program = Program::new(BINARY, pairing);
        let in_folder = |location: String| match location.contains("://") {
            true => location,
            false => format!("{FOLDER}/{location}"),
        };
        program.repository = Some(in_folder(program.repository.unwrap_or("batch.db".into())));
        program.database = program.database.map(in_folder);
        let dump = |name| fs::read_to_string(fixture.join(name)).unwrap();
        program.repository().connect().unwrap().execute_batch(&dump("repository.sql")).unwrap();
        if program.database.is_some() {
            program.execute(&dump("target.sql"));
        }
        Self { program, _turn: turn }
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> Ended {
        Process::start(self.program.command(arguments).current_dir(FOLDER)).wait()
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(Path::new(FOLDER).join(name)).unwrap()
    }

    /// Requires the bytes that a run from the start writes.
    #[track_caller]
    fn check_converted(&self, input: &str, output: &str) {
        let clean = Program::new(BINARY, Pairing::OneSqlite);
        let command = format!("--input {FOLDER}/{input} --output {output} --max-skips 1");
        clean.run(&format!("run convert-orders {command}")).exits(0);
        assert!(self.read(output) == fs::read(clean.path(output)).unwrap(), "{output} differs");
    }

    fn check_no_instance_was_added(&self) {
        let connection = self.program.repository().connect().unwrap();
        let count: u32 = connection.query_one("SELECT count(*) FROM _batch_instance", ()).unwrap();
        assert_eq!(count, 15);
    }
}

fn imported_ids() -> Vec<i64> {
    let ids = [1..=4, 11..=18, 21..=24, 31..=38, 41..=60].into_iter().flatten();
    ids.filter(|id| ![16, 36].contains(id)).collect()
}

fn the_history_reads_and_what_completed_stays_complete(pairing: Pairing) {
    let upgraded = Upgraded::unpack(pairing);
    let statuses = [vec!["COMPLETED"; 3], vec!["FAILED"; 10], vec!["CRASHED"; 2]].concat();
    assert_eq!(upgraded.program.statuses(), statuses);
    upgraded.run("show 5").exits(0).prints("parts/b.csv, line 7");
    upgraded.run("skips 4").exits(0);
    for job in COMPLETED {
        upgraded.run(&format!("run {job}")).exits(4);
    }
    upgraded.run("run import-orders --input in/a.csv").exits(4);
    upgraded.check_no_instance_was_added();
    upgraded.check_converted("in/a.csv", "out/a.csv");
}

fn unfinished_imports_resume(pairing: Pairing) {
    let upgraded = Upgraded::unpack(pairing);
    // A row that was written again would be a duplicate key, and one skip too many in the counts.
    for (job, skipped) in [
        ("import-orders --input in/b.csv", 1),
        ("import-order-files --pattern parts/*.csv", 1),
        ("import-orders --input in/c.csv", 0),
    ] {
        let execution = upgraded.run(&format!("--json run {job} --max-skips 1")).exits(0).json();
        assert_eq!(batch_tests::program::counts(&execution)[3], skipped, "{job}");
        upgraded.run(&format!("run {job}")).exits(4);
    }
    upgraded.check_no_instance_was_added();
    assert_eq!(upgraded.program.query::<i64>("SELECT id FROM orders ORDER BY id"), imported_ids());

    upgraded.run("run incremental-load").exits(0);
    assert_eq!(
        upgraded.program.query::<i64>("SELECT order_id FROM sales ORDER BY 1"),
        imported_ids()
    );
}

fn half_written_files_resume(pairing: Pairing) {
    let upgraded = Upgraded::unpack(pairing);
    for (input, output) in CONVERSIONS {
        let job = format!("convert-orders --input {input} --output {output}");
        upgraded.run(&format!("run {job} --max-skips 1")).exits(0);
        upgraded.check_converted(input, output);
    }
    let job = "convert-order-files --pattern parts/*.csv --output out/parts";
    upgraded.run(&format!("run {job} --max-skips 1")).exits(0);
    upgraded.check_converted("parts/a.csv", "out/parts/a.csv");
    upgraded.check_converted("parts/b.csv", "out/parts/b.csv");

    // Orders above 34 came after the export had started.
    upgraded.run("run export-orders --output out/export.csv").exits(0);
    let export = String::from_utf8(upgraded.read("out/export.csv")).unwrap();
    let ids = export.lines().skip(1).map(|line| line.split(',').next().unwrap().parse().unwrap());
    let expected = [1..=4, 11..=14, 21..=24, 31..=34].into_iter().flatten();
    assert_eq!(Vec::<i64>::from_iter(ids), Vec::from_iter(expected));

    upgraded.check_no_instance_was_added();
    for folder in ["out", "out/parts"] {
        for entry in fs::read_dir(Path::new(FOLDER).join(folder)).unwrap() {
            let name = entry.unwrap().file_name();
            assert!(!name.to_string_lossy().starts_with('.'), "{name:?} was left behind");
        }
    }
}

for_pairings!([OneSqlite, TwoSqlite, OnePostgres, SqliteAndPostgres]:
    the_history_reads_and_what_completed_stays_complete,
    unfinished_imports_resume,
    half_written_files_resume,
);
