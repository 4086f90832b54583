use batch_core::database::Database;
use batch_core::testing::check_database;
use batch_tests::other_sql::{Flaw, OtherSql};
use batch_tests::postgres::TestDatabase;
use batch_tests::program::{Pairing, Program, counts};

fn check_other(flaw: Option<Flaw>) {
    let folder = tempfile::tempdir().unwrap();
    check_database(&Database::new(OtherSql { path: folder.path().join("kit.db"), flaw }));
}

#[test]
fn sqlite_passes_the_kit() {
    let folder = tempfile::tempdir().unwrap();
    check_database(&Database::sqlite(folder.path().join("kit.db")));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_passes_the_kit() {
    check_database(&TestDatabase::create().database());
}

#[test]
fn a_driver_with_only_the_required_methods_passes_the_kit() {
    check_other(None);
}

#[test]
#[should_panic = "a savepoint must undo what followed it"]
fn one_that_ignores_savepoints_fails() {
    check_other(Some(Flaw::IgnoresSavepoints));
}

#[test]
#[should_panic = "a dropped connection must keep only what it committed"]
fn one_that_commits_when_dropped_fails() {
    check_other(Some(Flaw::CommitsWhenDropped));
}

#[test]
#[should_panic = "a lock must have one holder"]
fn one_that_shares_locks_fails() {
    check_other(Some(Flaw::SharesLocks));
}

#[test]
#[should_panic = "exactly the bad rows must be skipped"]
fn one_that_drops_bad_rows_without_a_word_fails() {
    check_other(Some(Flaw::DropsBadRows));
}

#[test]
#[should_panic = "each good row must be there once"]
fn one_whose_upsert_keeps_the_old_row_fails() {
    check_other(Some(Flaw::NeverUpdates));
}

#[test]
#[should_panic = "an upsert must update only a row that has its own key"]
fn one_whose_upsert_takes_any_unique_key_fails() {
    check_other(Some(Flaw::UpdatesOnAnyKey));
}

#[test]
#[should_panic = "`key_type` must compare names exactly"]
fn one_that_takes_two_steps_for_one_fails() {
    check_other(Some(Flaw::IgnoresCase));
}

#[test]
#[should_panic = "a driver must display without its password"]
fn one_that_shows_its_password_fails() {
    check_database(&Database::new(OtherSql {
        path: "ann:hunter2@nowhere/kit.db".into(),
        flaw: None,
    }));
}

#[test]
#[should_panic = "`migrate` must accept a statement a second time"]
fn one_that_cannot_finish_a_migration_after_a_crash_fails() {
    check_other(Some(Flaw::MigratesOnce));
}

#[test]
#[should_panic = "a taken serial number must make no duplicate of a row"]
fn one_that_ignores_a_row_for_its_serial_number_fails() {
    check_other(Some(Flaw::RepeatsSerials));
}

fn fixture() -> Program {
    Program::new(env!("CARGO_BIN_EXE_batch-fixture"), Pairing::OneSqlite)
}

#[test]
fn options_and_variables_reach_a_plugins_driver() {
    let mut program = fixture();
    let places = "--repository other://history.db --database other://rows.db";
    program.write("process-8.hold", "");
    let mut job = program.start(&format!("{places} run fill --into both"));
    job.wait_for("it reached item 8", || program.path("process-8.reached").exists());
    job.kill();
    program.remove("process-8.hold");

    program.repository = Some("other://history.db".into());
    program.database = Some("other://rows.db".into());
    program.run("restart 1").exits(0);
    assert_eq!(program.statuses(), ["CRASHED", "COMPLETED"]);
    assert_eq!(counts(&program.json("show 2")), [10, 10, 0, 0]);
    program.run("prune --older-than 0").exits(0);
    program.run("run fill --into both").exits(4);
    assert!(!program.path("batch.db").exists());

    program.database = Some("rows.db".into());
    assert_eq!(program.query::<u32>("SELECT id FROM ids ORDER BY id"), Vec::from_iter(1..=10));
}

#[test]
fn a_drivers_error_does_not_repeat_the_address() {
    let program = fixture();
    let refusal = program.run("--database other://ann:hunter2@db/shop?tls run fill --into table");
    assert!(!refusal.exits(2).logs("other://… has options").stderr.contains("hunter2"));
}

#[test]
fn an_address_that_nothing_serves_is_refused_with_those_that_are() {
    let program = fixture();
    let refusal =
        program.run("--database mysql://ann:hunter2@db.invalid/shop run fill --into table");
    let refusal =
        refusal.exits(2).logs("`mysql://` is not").logs("with `other://`").logs("App::plugin");
    assert!(!refusal.stderr.contains("hunter2"));
    assert!(program.list("").is_empty());
}
