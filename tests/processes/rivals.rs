//! Hosts that each have a repository of their own, and share a target.

use batch_tests::for_pairings;
use batch_tests::process::{Signal, wait_until};

use crate::*;

for_pairings!([TwoSqlite, SqliteAndPostgres]: of_hosts_that_launch_together_one_runs);
for_pairings!([TwoSqlite, SqliteAndPostgres, OneSqlite, OnePostgres]: no_flag_gets_past_a_running_rival);
for_pairings!([SqliteAndPostgres]: a_rival_that_has_lost_its_lock_commits_nothing_more);

fn of_hosts_that_launch_together_one_runs(pairing: Pairing) {
    let program = fixture(pairing);
    program.write("write-5.hold", "");
    let launch = |host| program.start(&format!("{TABLE} --repository host-{host}.db"));
    let mut launches: Vec<_> = (0..6).map(launch).collect();
    wait_until("all but one have ended", || {
        launches.iter_mut().map(Process::is_running).filter(|runs| *runs).count() <= 1
    });
    release(&program, "write-5");
    let mut ended: Vec<_> = launches.into_iter().map(Process::wait).collect();
    ended.sort_by_key(|ended| ended.status.code());
    ended.remove(0).exits(0);
    ended.into_iter().for_each(|refused| drop(refused.exits(5).logs("from another repository")));
    for host in 0..6 {
        assert!(!launch(host).wait().status.success());
    }
    assert_filled(&program, TABLE);
}

fn no_flag_gets_past_a_running_rival(pairing: Pairing) {
    let program = fixture(pairing);
    let owner = held_at(&program, "process-5", TABLE);
    let target =
        program.database.as_deref().or(program.repository.as_deref()).unwrap_or("batch.db");
    for flag in ["", "--new", "--accept-changes"] {
        program.run(&format!("{TABLE} --repository other.db --database {target} {flag}")).exits(5);
    }
    release(&program, "process-5");
    owner.wait().exits(0);
    assert_filled(&program, TABLE);
}

fn a_rival_that_has_lost_its_lock_commits_nothing_more(pairing: Pairing) {
    let program = fixture(pairing);
    // It has committed nothing yet, so nothing but its lock shows that it is there.
    let mut first = held_at(&program, "first", "run errands");
    first.freeze();
    program.on_postgres[0].kill_connections();
    release(&program, "first");
    program.run("run errands --repository other.db").exits(0);
    first.signal(Signal::CONT);
    first.wait().exits(1).logs("another process has taken this instance over");
    assert_eq!(program.statuses(), ["FAILED"]);
    let sql = "SELECT count(DISTINCT instance) FROM _batch_checkpoint WHERE sequence > 0";
    assert_eq!(program.query::<u32>(sql), [1]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_second_address_of_the_repository_is_no_rival() {
    let program = fixture(Pairing::OnePostgres);
    let alias = program.on_postgres[0].url().replace("127.0.0.1", "localhost");
    program.run(&format!("{TABLE} --database {alias}")).exits(0);
    assert_filled(&program, TABLE);
}
