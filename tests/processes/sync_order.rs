//! What a power cut would leave, judged from the order of a job's system calls.
//!
//! The trace is replayed against a model in which nothing is on disk until it has been synced. A
//! write to the target's log may reach the disk at any time, so that is when its data must be there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use batch_tests::program::Pairing;

use crate::*;

const CALLS: &str = "trace=write,pwrite64,fsync,fdatasync,openat,%%stat,/^rename,/^mkdir";

#[derive(Default)]
struct Disk {
    /// The folder `out`, and the target's write-ahead log.
    out: PathBuf,
    log: PathBuf,
    /// Files with writes, and folders with new names, that are not synced.
    unsynced: BTreeSet<PathBuf>,
    written: BTreeMap<PathBuf, u64>,
    /// The greatest length of a file that a checkpoint has claimed.
    claimed: u64,
    is_finished: bool,
    commits: u32,
    chunks_seen: u32,
    publications: u32,
    reports: u32,
}

impl Disk {
    fn replay(&mut self, line: &str) {
        let call = line.split_once(' ').unwrap().1.trim_start();
        let Some((name, arguments)) = call.split_once('(') else { return };
        // With -y, a descriptor is followed by its path.
        let file = PathBuf::from(arguments.split(['<', '>']).nth(1).unwrap_or_default());
        let last_path = || self.out.with_file_name("").join(arguments.rsplit('"').nth(1).unwrap());
        let result = call.rsplit_once(" = ").map_or("", |(_, result)| result);
        match name {
            "write" | "pwrite64" if file == self.log => self.write_log(arguments),
            "write" | "pwrite64" if file.starts_with(&self.out) => {
                *self.written.entry(file.clone()).or_default() += result.parse::<u64>().unwrap();
                self.unsynced.insert(file);
            }
            "write" if arguments.contains(" completed in ") => {
                self.assert_all_is_synced("a step is reported complete");
                self.reports += 1;
            }
            "fsync" | "fdatasync" => {
                self.commits += u32::from(self.unsynced.remove(&file) && file == self.log);
            }
            _ if arguments.contains("\"process-") && arguments.contains("01.fail\"") => {
                self.assert_all_is_synced("user code sees the next chunk");
                self.chunks_seen += 1;
            }
            _ if result.starts_with('-') => {}
            _ if name.starts_with("rename") && last_path().ends_with("out/ids.jsonl") => {
                self.assert_all_is_synced("the file takes its name");
                assert!(self.is_finished, "the file takes its name before that is committed");
                self.unsynced.insert(self.out.clone());
                self.publications += 1;
            }
            _ if name.starts_with("rename")
                || name.starts_with("mkdir")
                || arguments.contains("O_EXCL") =>
            {
                let path = last_path();
                self.unsynced.extend(
                    path.parent().filter(|_| path.starts_with(&self.out)).map(Path::to_owned),
                );
            }
            _ => {}
        }
    }

    fn write_log(&mut self, page: &str) {
        self.unsynced.remove(&self.log);
        self.assert_all_is_synced("a checkpoint is written");
        self.unsynced.insert(self.log.clone());
        for rest in page.split(r#"\"length\":"#).skip(1) {
            let digits = rest.split(|c: char| !c.is_ascii_digit()).next().unwrap();
            self.claimed = self.claimed.max(digits.parse().unwrap_or(0));
        }
        let longest = self.written.values().copied().max().unwrap_or(0);
        assert!(self.claimed <= longest, "a checkpoint covers {} of {longest} bytes", self.claimed);
        self.is_finished |= page.contains(r#"\"finished\":true"#);
    }

    fn assert_all_is_synced(&self, moment: &str) {
        assert!(self.unsynced.is_empty(), "{moment} before {:?} is synced", self.unsynced);
    }
}

fn trace(pairing: Pairing, command: &str) {
    let program = fixture(pairing);
    // With a filter on status, strace never splits a line between threads.
    let strace =
        ["strace", "-fyqq", "-s40000", "-otrace", "-estatus=successful,failed", "-e", CALLS];
    let command = format!("{command} --last 500 --chunk 100");
    Process::start(&mut program.command_under(&strace, &command)).wait().exits(0);

    let log = format!("{}-wal", program.target()).into();
    let mut disk = Disk { out: program.path("out"), log, ..Disk::default() };
    program.read("trace").lines().for_each(|line| disk.replay(line));
    disk.assert_all_is_synced("the process ends");
    assert!(disk.commits > 5 && disk.chunks_seen == 4 && disk.reports == 2, "calls were missed");
    if !command.starts_with(TABLE) {
        assert_eq!(disk.publications, 1);
        assert_eq!(disk.claimed, program.read("out/ids.jsonl").len() as u64);
    }
}

#[test]
#[ignore = "needs strace"]
fn of_a_table() {
    trace(Pairing::OneSqlite, TABLE);
}

#[test]
#[ignore = "needs strace"]
fn of_a_file() {
    trace(Pairing::OneSqlite, FILE);
}

#[test]
#[ignore = "needs strace"]
fn of_a_file_and_a_table_in_another_database() {
    trace(Pairing::TwoSqlite, BOTH);
}
