//! A server is restarted behind a pooler, demoted, or replaced by a standby, while a job runs.

use batch_core::database::{Connection, Database};
use batch_tests::for_pairings;
use batch_tests::postgres::OwnServer;
use batch_tests::process::{Signal, wait_until};

use crate::cancelling::{endless, waiting_statements};
use crate::*;

for_pairings!([SqliteAndPostgres, OnePostgres]:
    a_lagging_standby_is_noticed_after_the_reconnect,
    a_lagging_standby_is_noticed_between_steps,
    a_lagging_standby_is_noticed_before_completing,
    a_standby_that_has_everything_takes_over,
    a_demoted_primary_is_outlasted,
    a_restart_behind_a_pooler_is_outlasted,
);
for_pairings!([OnePostgres]:
    a_standby_that_never_heard_of_the_execution_fails_it,
    a_stop_cancels_a_statement_behind_a_pooler,
    a_pooler_that_shares_sessions_is_refused,
);

pub const PARTS: &str = "run parts";

pub fn on(server: &OwnServer, pairing: Pairing) -> Program {
    let binary = env!("CARGO_BIN_EXE_batch-fixture");
    Program::with_databases(binary, pairing, || server.create_database())
}

/// Has the program reach the server's database at these hosts.
fn lead_to(program: &mut Program, server: &OwnServer, hosts: &str) {
    let url = program.on_postgres[0].url().replace(server.address(), hosts);
    *program.database.as_mut().or(program.repository.as_mut()).unwrap() = url;
}

pub fn assert_all_parts(program: &Program) {
    assert_eq!(in_table(program), Vec::from_iter(1..=12));
}

/// A primary and its standby, and a program whose address lists both.
struct Cluster {
    program: Program,
    standby: Connection,
    primary: OwnServer,
}

impl Cluster {
    fn start(pairing: Pairing) -> Self {
        let primary = OwnServer::start();
        let mut program = on(&primary, pairing);
        let address = primary.start_beside("standby");
        let url = program.on_postgres[0].url().replace(primary.address(), &address);
        lead_to(&mut program, &primary, &format!("{},{address}", primary.address()));
        Self { program, standby: url.parse::<Database>().unwrap().connect().unwrap(), primary }
    }

    /// The standby gets what is committed by now, and no more.
    fn cut_replication(&self) {
        let now: String = self.program.query("SELECT pg_current_wal_flush_lsn()::text").remove(0);
        let holds = |sql: &str| self.standby.query_one(sql, ()).unwrap();
        wait_until("it has caught up", || {
            holds(&format!("SELECT pg_last_wal_replay_lsn() >= '{now}'"))
        });
        self.standby.execute_batch("ALTER SYSTEM SET primary_conninfo = ''").unwrap();
        self.standby.execute_batch("SELECT pg_reload_conf()").unwrap();
        wait_until("it has let go", || holds("SELECT count(*) = 0 FROM pg_stat_wal_receiver"));
    }

    fn fail_over(&self) {
        self.primary.destroy();
        assert!(self.standby.query_one::<bool>("SELECT pg_promote()", ()).unwrap());
    }

    /// Starts the job, and holds it at `until`, with the standby left behind at `from`.
    fn lagging(&self, from: &str, until: &str) -> Process {
        self.program.write(&format!("{until}.hold"), "");
        let mut job = held_at(&self.program, from, PARTS);
        self.cut_replication();
        release(&self.program, from);
        wait_at(&self.program, until, &mut job);
        job
    }

    fn assert_refused_and_mended(&self, job: Process, kept: u32) {
        let program = &self.program;
        job.wait().exits(1).logs("has lost commits").logs("`restart 1 --accept-changes`");
        assert_eq!(in_table(program), Vec::from_iter(1..=kept));
        assert_eq!(program.statuses(), ["FAILED"]);
        let steps = program.json("show 1")["steps"].clone();
        assert!(
            steps.as_array().unwrap().iter().all(|step| step["status"] != "RUNNING"),
            "{steps}"
        );
        program.run("restart 1 --accept-changes").exits(0);
        assert_all_parts(program);
    }
}

fn a_lagging_standby_is_noticed_after_the_reconnect(pairing: Pairing) {
    let cluster = Cluster::start(pairing);
    let job = cluster.lagging("process-3", "process-11");
    cluster.fail_over();
    release(&cluster.program, "process-11");
    cluster.assert_refused_and_mended(job, 2);
}

fn a_lagging_standby_is_noticed_between_steps(pairing: Pairing) {
    let cluster = Cluster::start(pairing);
    let job = cluster.lagging("process-7", "before-tidy-up");
    cluster.fail_over();
    cluster.program.write("tidy-up.fail", "");
    release(&cluster.program, "before-tidy-up");
    let mut job = job;
    wait_until("it ends", || !job.is_running());
    assert!(!cluster.program.path("tidy-up.reached").exists());
    cluster.program.remove("tidy-up.fail");
    cluster.assert_refused_and_mended(job, 6);
}

fn a_lagging_standby_is_noticed_before_completing(pairing: Pairing) {
    let cluster = Cluster::start(pairing);
    let job = cluster.lagging("process-7", "after-tidy-up");
    cluster.fail_over();
    release(&cluster.program, "after-tidy-up");
    cluster.assert_refused_and_mended(job, 6);
}

fn a_standby_that_has_everything_takes_over(pairing: Pairing) {
    let cluster = Cluster::start(pairing);
    let job = held_at(&cluster.program, "process-7", PARTS);
    cluster.cut_replication();
    cluster.fail_over();
    release(&cluster.program, "process-7");
    job.wait().exits(0);
    assert_all_parts(&cluster.program);
}

fn a_standby_that_never_heard_of_the_execution_fails_it(pairing: Pairing) {
    let cluster = Cluster::start(pairing);
    let program = &cluster.program;
    program.run("run errands").exits(0);
    cluster.cut_replication();
    let job = held_at(program, "process-7", PARTS);
    cluster.fail_over();
    release(program, "process-7");
    job.wait().exits(1).logs("has lost execution 2");
    program.run(PARTS).exits(0);
    assert_all_parts(program);
}

fn a_demoted_primary_is_outlasted(pairing: Pairing) {
    let server = OwnServer::start();
    let program = on(&server, pairing);
    let mut job = held_at(&program, "process-7", PARTS);
    server.demote();
    release(&program, "process-7");
    job.wait_for_log("read-only transaction; trying again");
    program.execute("SELECT pg_promote()");
    job.wait().exits(0);
    assert_all_parts(&program);
}

fn a_restart_behind_a_pooler_is_outlasted(pairing: Pairing) {
    let server = OwnServer::start();
    let mut program = on(&server, pairing);
    lead_to(&mut program, &server, &server.start_beside("pgbouncer"));
    let job = held_at(&program, "process-7", PARTS);
    server.crash_and_restart();
    release(&program, "process-7");
    job.wait().exits(0).logs("trying again");
    assert_all_parts(&program);
    assert_eq!(program.statuses(), ["COMPLETED"]);
}

fn a_stop_cancels_a_statement_behind_a_pooler(pairing: Pairing) {
    let server = OwnServer::start();
    let mut program = on(&server, pairing);
    lead_to(&mut program, &server, &server.start_beside("pgbouncer"));
    let mut job = Process::start(program.command("run script --sql").arg(endless(&program)));
    job.wait_for("its statement runs", || waiting_statements(&program) > 0);
    job.signal(Signal::TERM);
    job.wait().exits(3);
    wait_until("the statement is cancelled", || waiting_statements(&program) == 0);
}

fn a_pooler_that_shares_sessions_is_refused(pairing: Pairing) {
    let server = OwnServer::start();
    let mut program = on(&server, pairing);
    lead_to(&mut program, &server, &server.start_beside("pgbouncer"));
    let (pooler, _) = program.repository.as_ref().unwrap().rsplit_once('/').unwrap();
    program.run(&format!("{PARTS} --repository {pooler}/shared")).exits(1).logs("session mode");
}
