//! SIGKILL at random moments. `BATCH_TEST_KILLS` and `BATCH_TEST_ROWS` make each test longer.

use batch_tests::for_pairings;
use batch_tests::program::{Pairing, Program};
use batch_tests::soak::soak;

use crate::examples;
use crate::orders::{self, SKIP_ALL};

for_pairings!(all: import_orders);
for_pairings!([OneSqlite, TwoPostgres]: export_orders, import_order_files, football);

fn rows() -> u64 {
    std::env::var("BATCH_TEST_ROWS").map_or(4000, |rows| rows.parse().unwrap())
}

fn with_table(pairing: Pairing) -> Program {
    let program = examples(pairing);
    orders::create_table(&program);
    program
}

/// `BATCH_TEST_ORDERS` names a CSV file to import in place of the generated one.
fn import_orders(pairing: Pairing) {
    let given = std::env::var_os("BATCH_TEST_ORDERS");
    let generated = orders::csv(1..=rows());
    let prepare = || {
        let program = with_table(pairing);
        match &given {
            Some(file) => std::os::unix::fs::symlink(file, program.path("orders.csv")).unwrap(),
            None => program.write("orders.csv", &generated),
        }
        program
    };
    let command = format!("run import-orders --input orders.csv --chunk 50 {SKIP_ALL}");
    let (counts, stored) = soak(&command, prepare, orders::rows, |_, _| {});
    assert_eq!(stored.len() as u64, counts[1]);
    if given.is_none() {
        assert_eq!(counts, orders::expected_counts(rows()));
    }
}

fn import_order_files(pairing: Pairing) {
    let each = rows() / 4;
    let files = [0, 1, 2, 3].map(|file| orders::csv(file * each + 1..=(file + 1) * each));
    let prepare = || {
        let program = with_table(pairing);
        (1..).zip(&files).for_each(|(number, csv)| program.write(&format!("{number}.csv"), csv));
        program
    };
    let command =
        format!("run import-order-files --pattern *.csv --threads 3 --chunk 50 {SKIP_ALL}");
    let (counts, stored) = soak(&command, prepare, orders::rows, |_, _| {});
    assert_eq!((counts, stored.len() as u64), (orders::expected_counts(4 * each), counts[1]));
}

fn football(pairing: Pairing) {
    let (players, games) = (rows() / 2, rows());
    let player = |id| format!("p{id},Last,First,qb,1999,2021\n");
    let game = |id| format!("p{},2025,red,{id},blu,1,2,3,4,5,6,{id},,8,9\n", id % players);
    let files: [String; 2] = [(0..players).map(player).collect(), (0..games).map(game).collect()];
    let prepare = || {
        let program = examples(pairing);
        program.write("players.csv", &files[0]);
        program.write("games.csv", &files[1]);
        program
    };
    let outcome = |program: &Program| -> (Vec<u64>, Vec<(String, u64)>) {
        let summary = program.query("SELECT id, rush_yards FROM player_summary ORDER BY id");
        (program.query("SELECT week FROM games ORDER BY week"), summary)
    };
    let command = "run football --players players.csv --games games.csv --chunk 50";
    let (_, (weeks, summary)) = soak(command, prepare, outcome, |_, _| {});
    assert!(weeks.into_iter().eq(0..games));
    assert_eq!(summary.len() as u64, players);
}

/// Checks that the real name never holds anything but the whole, and that nothing else is left.
fn soak_output(command: &str, name: &str, prepare: impl Fn() -> Program) -> [u64; 4] {
    let read = |program: &Program| std::fs::read(program.path("out").join(name)).ok();
    let outcome = |program: &Program| {
        assert_eq!(program.list("out"), [name]);
        read(program).unwrap()
    };
    let is_absent_or_whole = |program: &Program, whole: &Vec<u8>| {
        assert!(read(program).is_none_or(|found| found == *whole), "{name} is partial");
    };
    let command = format!("{command} --output out/{name} --chunk 50 {SKIP_ALL}");
    soak(&command, prepare, outcome, is_absent_or_whole).0
}

fn export_orders(pairing: Pairing) {
    let prepare = || {
        let program = examples(pairing);
        program.execute(&format!(
            "CREATE TABLE orders AS
                 WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {})
                 SELECT n AS id, 'Zoë' AS customer, n || '@example.com' AS email, 'DE' AS country, 1 AS quantity,
                        n AS unit_cents, n AS total_cents, '2026-03-01' AS ordered_on, '' AS note FROM up;
             CREATE UNIQUE INDEX orders_by_id ON orders (id)",
            rows()
        ));
        program
    };
    assert_eq!(soak_output("run export-orders", "orders.csv", prepare), [rows(), rows(), 0, 0]);
}

/// From the format to the same format, so that its reader and its writer both resume.
fn convert(extension: &str) {
    let (maker, name) = (examples(Pairing::OneSqlite), format!("orders.{extension}"));
    maker.write("made.csv", orders::csv(1..=rows()));
    let source = if extension == "csv" { "made.csv" } else { &name };
    let made =
        maker.json(&format!("run convert-orders --input made.csv --output {name} {SKIP_ALL}"));
    let prepare = || {
        let program = examples(Pairing::OneSqlite);
        std::fs::copy(maker.path(source), program.path(&name)).unwrap();
        program
    };
    let counts = soak_output(&format!("run convert-orders --input {name}"), &name, prepare);
    assert_eq!(counts[1], batch_tests::program::counts(&made)[1]);
}

macro_rules! conversions {
    ($($test:ident)*) => {
        mod convert_orders {$(
            #[test]
            fn $test() {
                super::convert(&stringify!($test).replace('_', "."));
            }
        )*}
    };
}

conversions!(csv csv_gz csv_zst jsonl jsonl_gz jsonl_zst json json_gz json_zst xml xml_gz xml_zst);
