//! A stop ends every wait for a database. None of these waits would ever end by itself.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::spawn;

use batch_core::database::{Connection, Dialect};
use batch_tests::for_pairings;
use batch_tests::process::{Ended, Signal, wait_until};

use crate::*;

for_pairings!([OneSqlite, TwoSqlite, SqliteAndPostgres, OnePostgres]:
    a_statement_is_cancelled,
    a_query_is_cancelled,
    a_table_stops_waiting_for_a_lock,
);
for_pairings!([OneSqlite, OnePostgres]:
    a_launch_stops_waiting_for_the_repository,
    a_launch_stops_waiting_to_create_the_repository,
);
for_pairings!([SqliteAndPostgres, OnePostgres]:
    a_server_that_goes_silent_does_not_hold_a_stop_up,
    a_server_that_never_answers_does_not_hold_a_stop_up,
);

const ENDLESS: &str = "WITH RECURSIVE up (id) AS (SELECT 1 UNION ALL SELECT id FROM up)
                       SELECT count(*) AS id FROM up";

fn is_sqlite(program: &Program) -> bool {
    program.target().dialect() == Dialect::Sqlite
}

pub fn endless(program: &Program) -> &'static str {
    if is_sqlite(program) { ENDLESS } else { "SELECT 1 AS id FROM pg_sleep(100000)" }
}

/// The statements in the target that sleep or wait for a lock.
pub fn waiting_statements(program: &Program) -> u32 {
    program.query(
        "SELECT count(*) FROM pg_stat_activity
         WHERE datname = current_database() AND wait_event_type IN ('Lock', 'Timeout')",
    )[0]
}

fn wait_until_busy(program: &Program, job: &mut Process, step: &str) {
    job.wait_for_log(&format!("step {step} starts"));
    match is_sqlite(program) {
        // SQLite does not show what it runs, but the repository shows a step that has been claimed.
        true => job.wait_for("it has claimed the step", || {
            !program.query::<u32>("SELECT epoch FROM _batch_checkpoint WHERE epoch > 0").is_empty()
        }),
        false => job.wait_for("its statement waits", || waiting_statements(program) > 0),
    }
}

fn wait_until_blocked(program: &Program, job: &mut Process) {
    job.wait_for("it waits for the lock", || match is_sqlite(program) {
        true => Path::new(&format!("{}-wait", program.target())).exists(),
        false => waiting_statements(program) > 0,
    });
}

#[track_caller]
fn terminate(program: &Program, mut job: Process) -> Ended {
    job.signal(Signal::TERM);
    let ended = job.wait().exits(3);
    if !is_sqlite(program) {
        wait_until("the statement is cancelled", || waiting_statements(program) == 0);
    }
    ended
}

fn lock(program: &Program, table: &str) -> Connection {
    let holder = program.target().connect().unwrap();
    let sql = format!("BEGIN; LOCK TABLE {table} IN EXCLUSIVE MODE");
    holder.execute_batch(if is_sqlite(program) { "BEGIN IMMEDIATE" } else { &sql }).unwrap();
    holder
}

fn a_statement_is_cancelled(pairing: Pairing) {
    for by_command in [false, true] {
        let program = fixture(pairing);
        let sql = format!("CREATE TABLE ids AS {}", endless(&program));
        let mut job = Process::start(program.command("run script --sql").arg(sql));
        wait_until_busy(&program, &mut job, "execute-sql");
        if by_command {
            program.run("stop 1").exits(0);
            job.wait().exits(3);
        } else {
            terminate(&program, job);
        }
        assert_eq!(program.statuses(), ["STOPPED"]);
        assert!(!program.target().connect().unwrap().has_table("ids").unwrap());
    }
}

fn a_query_is_cancelled(pairing: Pairing) {
    let program = fixture(pairing);
    program.execute("CREATE TABLE ids (id BIGINT)");
    program.execute(&format!("CREATE VIEW source AS {}", endless(&program)));
    let mut job = program.start("run copy");
    wait_until_busy(&program, &mut job, "copy-rows");
    terminate(&program, job);
    assert_eq!(program.statuses(), ["STOPPED"]);
}

fn a_table_stops_waiting_for_a_lock(pairing: Pairing) {
    let program = fixture(pairing);
    program.execute("CREATE TABLE ids (id BIGINT); CREATE TABLE source AS SELECT 7 AS id");
    Process::start(program.command("run script --sql").arg("SELECT 1")).wait().exits(0);
    let holder = lock(&program, "ids");
    let mut job = program.start("run copy");
    wait_until_blocked(&program, &mut job);
    terminate(&program, job);
    drop(holder);
    program.run("run copy").exits(0);
    assert_eq!(in_table(&program), [7]);
}

#[test]
fn a_step_stops_waiting_for_the_file_that_is_also_the_repository() {
    for command in [TABLE, FILE] {
        let program = fixture(Pairing::OneSqlite);
        let mut job = held_at(&program, "process-5", command);
        let holder = lock(&program, "ids");
        release(&program, "process-5");
        wait_until_blocked(&program, &mut job);
        terminate(&program, job).logs("could not be recorded");
        drop(holder);
        program.run(command).exits(0);
        assert_filled(&program, command);
    }
}

fn a_launch_stops_waiting_for_the_repository(pairing: Pairing) {
    let program = fixture(pairing);
    program.run(FILE).exits(0);
    let holder = lock(&program, "_batch_instance");
    let mut job = program.start(TABLE);
    wait_until_blocked(&program, &mut job);
    terminate(&program, job);
    drop(holder);
    assert_eq!(program.statuses(), ["COMPLETED"]);
}

fn a_launch_stops_waiting_to_create_the_repository(pairing: Pairing) {
    let program = fixture(pairing);
    let holder = program.target().connect().unwrap();
    holder.execute_batch("BEGIN; CREATE TABLE _batch_schema (part TEXT)").unwrap();
    let mut job = program.start(TABLE);
    wait_until_blocked(&program, &mut job);
    terminate(&program, job);
    drop(holder);
    program.run(TABLE).exits(0);
}

/// Stands between a job and the test's server. Once silent, it takes bytes and passes none on.
#[derive(Clone, Default)]
struct Silencer {
    is_silent: Arc<AtomicBool>,
    has_swallowed: Arc<AtomicBool>,
}

impl Silencer {
    /// The option that leads a command through it.
    fn start(&self, program: &Program) -> String {
        let url = program.on_postgres[0].url();
        let server = url.rsplit_once('@').unwrap().1.split_once('/').unwrap().0.to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
        let silencer = self.clone();
        spawn(move || {
            for client in listener.incoming() {
                let (client, server) = (client.unwrap(), TcpStream::connect(&server).unwrap());
                silencer.relay(client.try_clone().unwrap(), server.try_clone().unwrap());
                silencer.relay(server, client);
            }
        });
        let option = if program.database.is_some() { "--database" } else { "--repository" };
        format!("{option} {url}")
    }

    fn relay(&self, mut from: TcpStream, mut to: TcpStream) {
        let silencer = self.clone();
        to.set_nodelay(true).unwrap();
        spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                match silencer.is_silent.load(SeqCst) {
                    true => silencer.has_swallowed.store(true, SeqCst),
                    false => drop(to.write_all(&buffer[..length])),
                }
            }
            _ = to.shutdown(std::net::Shutdown::Write);
        });
    }
}

fn a_server_that_goes_silent_does_not_hold_a_stop_up(pairing: Pairing) {
    let (program, silencer) = (fixture(pairing), Silencer::default());
    let mut job = held_at(&program, "write-5", &format!("{TABLE} {}", silencer.start(&program)));
    silencer.is_silent.store(true, SeqCst);
    release(&program, "write-5");
    job.wait_for("it has spoken in vain", || silencer.has_swallowed.load(SeqCst));
    terminate(&program, job);
    wait_until("its locks are gone", || {
        let sql = "SELECT pid FROM pg_locks l JOIN pg_database d ON d.oid = l.database
                   WHERE locktype = 'advisory' AND datname = current_database()";
        program.query::<u32>(sql).is_empty()
    });
    program.run(TABLE).exits(0);
    assert_filled(&program, TABLE);
}

fn a_server_that_never_answers_does_not_hold_a_stop_up(pairing: Pairing) {
    let (program, silencer) = (fixture(pairing), Silencer::default());
    silencer.is_silent.store(true, SeqCst);
    let command = format!("{TABLE} {}", silencer.start(&program));
    let mut job = program.start(&format!("{command}?connect_timeout=100000"));
    job.wait_for("it has spoken in vain", || silencer.has_swallowed.load(SeqCst));
    terminate(&program, job);
    program.run(&format!("{command}?connect_timeout=1")).exits(1).logs("does not answer");
}
