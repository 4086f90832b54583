//! An SQLite file is deleted, replaced, linked to, or used by two users.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;

use batch_tests::for_pairings;

use crate::*;

for_pairings!([OneSqlite, TwoSqlite]:
    a_database_that_is_deleted_during_a_step_fails_the_job,
    a_database_that_is_replaced_after_the_last_step_fails_the_job,
    a_log_that_is_deleted_fails_the_job,
);

const GONE: &str = "while it was in use";

fn a_database_that_is_deleted_during_a_step_fails_the_job(pairing: Pairing) {
    let program = fixture(pairing);
    let job = held_at(&program, "process-5", TABLE);
    program.remove(&program.target().to_string());
    release(&program, "process-5");
    job.wait().exits(1).logs(GONE);
    assert!(!program.target().exists());
}

fn a_database_that_is_replaced_after_the_last_step_fails_the_job(pairing: Pairing) {
    let program = fixture(pairing);
    let job = held_at(&program, "after-tidy-up", "run parts");
    program.write("empty.db", "");
    std::fs::rename(program.path("empty.db"), program.target().to_string()).unwrap();
    release(&program, "after-tidy-up");
    job.wait().exits(1).logs(GONE);
}

fn a_log_that_is_deleted_fails_the_job(pairing: Pairing) {
    let program = fixture(pairing);
    let job = held_at(&program, "process-5", TABLE);
    program.remove(&format!("{}-wal", program.target()));
    release(&program, "process-5");
    job.wait().exits(1).logs("-wal was deleted");
}

#[test]
fn a_hard_link_to_the_repository_is_refused() {
    let program = fixture(Pairing::OneSqlite);
    let owner = held_at(&program, "process-3", "run parts");
    std::fs::hard_link(program.path("batch.db"), program.path("link.db")).unwrap();
    for command in ["history", "run parts", "run parts --day 2"] {
        let refused = program.run(&format!("{command} --repository link.db")).exits(1);
        refused.logs("one of 2 hard links");
    }
    assert_eq!(program.statuses(), ["RUNNING"]);
    release(&program, "process-3");
    owner.wait().exits(0);
    program.remove("link.db");
    assert_eq!(in_table(&program), Vec::from_iter(1..=12));
    assert_eq!(program.query::<String>("PRAGMA integrity_check"), ["ok"]);
}

#[test]
#[ignore = "needs root"]
fn a_lock_file_left_by_a_killed_run_of_root_is_harmless() {
    const NOBODY: u32 = 65534;
    for is_of_an_earlier_release in [false, true] {
        let binary = tempfile::tempdir().unwrap();
        let copy = binary.path().join("batch-fixture");
        // By another process, so that no child of this one holds the copy open for writing.
        let mut cp = std::process::Command::new("cp");
        assert!(cp.arg(env!("CARGO_BIN_EXE_batch-fixture")).arg(&copy).status().unwrap().success());
        let program = Program::new(copy, Pairing::TwoSqlite);
        for folder in [binary.path(), &program.path("")] {
            chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let as_user = |command| Process::start(program.command(command).uid(NOBODY).gid(NOBODY));
        as_user("run errands").wait().exits(0);

        program.write("write-5.hold", "");
        let secretive = ["sh", "-c", "umask 077; exec \"$@\"", "sh"];
        let mut root = Process::start(&mut program.command_under(&secretive, TABLE));
        wait_at(&program, "write-5", &mut root);
        as_user(TABLE).wait().exits(5);
        root.kill();
        release(&program, "write-5");
        let locks: Vec<_> =
            program.list("").into_iter().filter(|it| it.contains("-lock-")).collect();
        assert_eq!(locks.len(), 2);
        for lock in locks.iter().filter(|_| is_of_an_earlier_release) {
            chown(program.path(lock), Some(0), Some(0)).unwrap();
            std::fs::set_permissions(program.path(lock), Permissions::from_mode(0o644)).unwrap();
        }
        as_user(TABLE).wait().exits(0);
        assert_filled(&program, TABLE);
    }
}
