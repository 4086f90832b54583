//! The command line, through the `batch-examples` binary.
#![cfg(unix)]

mod inspecting;
mod launching;
mod long_history;
mod operating;
mod options;
mod passwords;

use batch_tests::program::{Pairing, Program};

const HEADER: &str = "id,customer,email,country,quantity,unit_cents,ordered_on,note\n";
const BAD_EMAIL: &str = "3,Chen,chen.example.com,cn,1,100,2026-03-02,\n";
const BAD_NUMBER: &str = "4,Dmitri,dmitri@example.com,ru,many,100,2026-03-02,\n";

/// Commits 1, filters 2, and fails at 3.
const IMPORT: &str = "run import-orders --input orders.csv --chunk 1";
/// The same instance, with room to skip 3 and 4.
const LENIENT_IMPORT: &str = "run import-orders --input orders.csv --max-skips 1";

/// With five orders in `orders.csv`, and a table that would take a row twice.
fn examples(pairing: Pairing) -> Program {
    let program = bare(pairing);
    let rows = [
        HEADER,
        "1,Ana,ana@example.com,de,2,150,2026-03-01,\n",
        "2,Björn,bjorn@example.com,se,0,900,2026-03-01,\n",
        BAD_EMAIL,
        BAD_NUMBER,
        "5,Élodie,elodie@example.com,fr,3,1000,2026-03-03,\"ring, then wait\"\n",
    ];
    program.write("orders.csv", rows.concat());
    program.execute(
        "CREATE TABLE orders (id BIGINT, customer TEXT, email TEXT, country TEXT, quantity BIGINT,
                              unit_cents BIGINT, total_cents BIGINT, ordered_on TEXT, note TEXT)",
    );
    program
}

/// In an empty folder.
fn bare(pairing: Pairing) -> Program {
    Program::new(env!("CARGO_BIN_EXE_batch-examples"), pairing)
}

fn ids(program: &Program) -> Vec<i64> {
    program.query("SELECT id FROM orders ORDER BY id")
}

fn edit_orders(program: &Program, from: &str, to: &str) {
    program.write("orders.csv", program.read("orders.csv").replace(from, to));
}
