//! With every skip allowed, a full disk still fails the step, and the job resumes once there is room.

use std::path::PathBuf;
use std::process::Command;

use batch_tests::process::{Ended, Process};
use batch_tests::program::{Pairing, Program, counts};

use crate::examples;
use crate::orders::{self, SKIP_ALL};

/// Enough for an empty repository and its log, and not for the orders.
const ROOM: usize = 3 << 20;
const ORDERS: usize = 2000;

/// The folder `disk`: a small tmpfs where mounting is permitted. Elsewhere a limit on the size of
/// files stands in for it.
struct SmallDisk {
    mounted_at: Option<PathBuf>,
}

impl SmallDisk {
    fn new(program: &Program, may_mount: bool) -> Self {
        let folder = program.path("disk");
        std::fs::create_dir(&folder).unwrap();
        let size = format!("size={ROOM}");
        let is_mounted = may_mount
            && succeeds(
                Command::new("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(&folder),
            );
        println!("the disk is {}", if is_mounted { "a tmpfs" } else { "a limit on file size" });
        Self { mounted_at: is_mounted.then_some(folder) }
    }

    /// Runs a command until the disk is full, and then makes room.
    fn fill(&self, program: &Program, command: &str) -> Ended {
        let Some(folder) = &self.mounted_at else {
            let script = format!(r#"ulimit -f {} && exec "$0" "$@""#, ROOM / 512);
            return Process::start(&mut program.command_under(&["sh", "-c", &script], command))
                .wait();
        };
        let ended = program.run(command);
        assert!(succeeds(Command::new("mount").args(["-o", "remount,size=100m"]).arg(folder)));
        ended
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        self.mounted_at.iter().for_each(|folder| _ = succeeds(Command::new("umount").arg(folder)));
    }
}

fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

/// All sound, and together larger than the disk.
fn with_bulky_orders() -> Program {
    let program = examples(Pairing::OneSqlite);
    let note = "n".repeat(2 * ROOM / ORDERS);
    let rows: String =
        (1..=ORDERS).map(|id| format!("{id},A,a@b,de,1,1,2026-03-01,{note}\n")).collect();
    program.write("orders.csv", orders::HEADER.to_owned() + &rows);
    program
}

fn fails_and_then_resumes(program: &Program, disk: &SmallDisk, job: &str, between: impl Fn()) {
    let command = format!("run {job} --input orders.csv --chunk 100 {SKIP_ALL}");
    let failed = disk.fill(program, &command).exits(1).logs("step `");
    let causes = ["disk is full", "No space left", "File too large", "disk I/O error"];
    assert!(causes.iter().any(|cause| failed.stderr.contains(cause)), "{}", failed.stderr);
    let [read, written, _, skipped] = counts(&program.json("show 1"));
    assert!(read < ORDERS as u64 && (written, skipped) == (read, 0), "{read} {written} {skipped}");
    between();
    assert_eq!(counts(&program.json(&command)), [ORDERS as u64, ORDERS as u64, 0, 0]);
}

fn fill_a_table(repository: &str, database: &str) {
    for may_mount in [true, false] {
        let mut program = with_bulky_orders();
        (program.repository, program.database) = (Some(repository.into()), Some(database.into()));
        let disk = SmallDisk::new(&program, may_mount);
        orders::create_table(&program);
        let stored = || program.query::<usize>("SELECT id FROM orders ORDER BY id");
        fails_and_then_resumes(&program, &disk, "import-orders", || {
            assert_eq!(stored().len() as u64, counts(&program.json("show 1"))[1]);
        });
        assert!(stored().into_iter().eq(1..=ORDERS));
    }
}

#[test]
fn under_a_table_and_the_repository() {
    fill_a_table("disk/batch.db", "disk/batch.db");
}

#[test]
fn under_a_table_alone() {
    fill_a_table("batch.db", "disk/target.db");
}

#[test]
fn under_a_file() {
    for may_mount in [true, false] {
        let program = with_bulky_orders();
        let disk = SmallDisk::new(&program, may_mount);
        fails_and_then_resumes(&program, &disk, "convert-orders --output disk/priced.csv", || {
            assert!(!program.path("disk/priced.csv").exists());
        });
        program.run("run convert-orders --input orders.csv --output clean.csv").exits(0);
        assert!(program.read("disk/priced.csv") == program.read("clean.csv"));
        assert_eq!(program.list("disk"), ["priced.csv"]);
    }
}
