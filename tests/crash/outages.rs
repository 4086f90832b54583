//! A running import outlasts killed connections and a crash of the server, with no second command.

use std::thread::sleep;
use std::time::Duration;

use batch_tests::for_pairings;
use batch_tests::postgres::OwnServer;
use batch_tests::process::{Process, Signal};
use batch_tests::program::{Pairing, Program, counts};
use batch_tests::soak::FREEZE;

use crate::orders::{self, SKIP_ALL};
use crate::{binary, examples};

const ORDERS: u64 = 30_000;

for_pairings!([SqliteAndPostgres, PostgresAndSqlite, OnePostgres, TwoPostgres]: killed_connections);

fn killed_connections(pairing: Pairing) {
    let program = examples(pairing);
    import_through(&program, 3, || {
        program.on_postgres.iter().for_each(|database| _ = database.kill_connections());
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_immediate_restart_of_the_server() {
    use Pairing::*;
    let server = OwnServer::start();
    for pairing in [SqliteAndPostgres, PostgresAndSqlite, OnePostgres, TwoPostgres] {
        let program = Program::with_databases(binary(), pairing, || server.create_database());
        import_through(&program, 1, || server.crash_and_restart());
    }
}

fn import_through(program: &Program, outages: u32, strike: impl Fn()) {
    orders::create_table(program);
    program.write("orders.csv", orders::csv(1..=ORDERS));
    let command = format!("run import-orders --input orders.csv --chunk 50 {SKIP_ALL} --json");
    let mut import = program.start(&command);
    import.wait_for_log("step load starts");
    let mut stored = 0;
    for _ in 0..outages {
        stored = freeze_beyond(&mut import, program, stored);
        strike();
        import.signal(Signal::CONT);
    }
    let execution = import.wait().exits(0).logs("trying again").json();
    assert_eq!(counts(&execution), orders::expected_counts(ORDERS));
    assert_eq!(program.json("skips 1").as_array().unwrap().len() as u64, counts(&execution)[3]);
    assert_eq!(program.statuses(), ["COMPLETED"]);
    orders::assert_each_is_stored_once(program, ORDERS);
}

/// Lets the import run in short bursts until it has committed more rows, so that it cannot end
/// before the outage begins. Returns how many it has.
fn freeze_beyond(import: &mut Process, program: &Program, before: u64) -> u64 {
    let mut burst = Duration::from_micros(fastrand::u64(1000..4000));
    loop {
        import.freeze();
        assert!(import.is_running(), "the import ended before the outage");
        let stored = program.query("SELECT count(*) FROM orders")[0];
        if stored > before {
            return stored;
        }
        sleep(FREEZE);
        import.signal(Signal::CONT);
        sleep(burst);
        burst = burst.mul_f64(1.5);
    }
}
