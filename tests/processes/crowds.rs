//! Many processes at once, on a repository that none has created yet.

use batch_tests::for_pairings;
use batch_tests::process::wait_until;
use batch_tests::program::Pairing;

use crate::*;

for_pairings!([OneSqlite, OnePostgres]: of_many_launches_one_runs);
for_pairings!([OneSqlite, TwoSqlite, OnePostgres]: sixteen_jobs_share_one_database);

fn of_many_launches_one_runs(pairing: Pairing) {
    let program = fixture(pairing);
    program.write("write-5.hold", "");
    let mut launches: Vec<_> = (0..12).map(|_| program.start(TABLE)).collect();
    wait_until("all but one have ended", || {
        launches.iter_mut().map(Process::is_running).filter(|runs| *runs).count() <= 1
    });
    release(&program, "write-5");
    let mut ended: Vec<_> = launches.into_iter().map(Process::wait).collect();
    ended.sort_by_key(|ended| ended.status.code());
    ended.remove(0).exits(0);
    ended.into_iter().for_each(|refused| drop(refused.exits(5)));
    assert_eq!(program.statuses(), ["COMPLETED"]);
    assert_filled(&program, TABLE);
}

fn sixteen_jobs_share_one_database(pairing: Pairing) {
    let program = fixture(pairing);
    // In PostgreSQL, `CREATE TABLE IF NOT EXISTS` fails when it races with itself.
    if pairing == Pairing::OnePostgres {
        program.execute("CREATE TABLE ids (id BIGINT)");
    }
    let jobs: Vec<_> = (1..=16).map(|job| program.start(&format!("run j{job}"))).collect();
    jobs.into_iter().for_each(|job| drop(job.wait().exits(0)));
    assert_eq!(program.statuses(), ["COMPLETED"; 16]);
    assert_eq!(program.query::<u32>("SELECT count(*) FROM ids GROUP BY id"), [16; 25]);
}
