//! Every command in examples/README.md, in its order.

use crate::on_both_databases;
use crate::user::User;

/// The last cell of each table row, where that is code.
fn commands() -> impl Iterator<Item = &'static str> {
    let rows = include_str!("../../examples/README.md").lines();
    rows.filter_map(|row| Some(row.strip_suffix("` |")?.rsplit_once("| `")?.1))
}

#[test]
fn every_job_has_a_command_a_help_and_a_graph() {
    let user = User::on_sqlite();
    for job in user.list::<String>("jobs", "name") {
        let runs_it = |command: &str| format!("{command} ").contains(&format!(" run {job} "));
        assert!(commands().any(runs_it), "add `{job}` to examples/README.md");
        assert!(user.batch(&format!("run {job} --help"), 0).stdout.contains("Usage:"));
        for (format, start) in [("text", &*job), ("mermaid", "flowchart"), ("dot", "digraph")] {
            let graph = user.batch(&format!("graph {job} --format {format}"), 0).stdout;
            assert!(graph.starts_with(start), "{graph}");
        }
    }
    assert!(!user.path("batch.db").exists());
}

on_both_databases!(the_commands_give_their_results);
fn the_commands_give_their_results(user: &User) {
    for command in commands() {
        user.shell(command, 0);
    }
    assert_eq!(
        user.query::<String>("SELECT last_name FROM employees ORDER BY id"),
        ["OKAFOR", "WEISS", "O'NEILL", "RUIZ", "TANAKA"]
    );
    let xml = user.read("out/employees.xml");
    assert_eq!(xml.matches("<employee>").count(), 4, "{xml}");
    assert!(xml.contains("<department>R&amp;D</department><hired_on>2021-09-13<"), "{xml}");

    let tables = ["products", "orders", "sales", "player_summary"];
    assert_eq!(tables.map(|table| user.count(table)), [5, 23, 23, 3]);
    let files = ["out/orders.csv", "out/payments.csv", "out/rejects.txt", "out/scores.csv"];
    assert_eq!(files.map(|file| user.read(file).lines().count()), [24, 5, 2, 8]);
    assert_eq!(user.shell("gzip -dc out/orders.jsonl.gz", 0).stdout.lines().count(), 19);

    assert_eq!(
        user.read("out/visits.csv"),
        "shop,day,visitors,note\n\
         north,2027-01-01,112,\n\
         north,2027-01-02,98,\n\
         south,2027-01-01,40,\"opened late, at noon\"\n\
         south,2027-01-02,131,\n"
    );
    assert_eq!(user.path("out/visits").read_dir().unwrap().count(), 0);
}

on_both_databases!(an_incremental_load_copies_only_new_orders);
fn an_incremental_load_copies_only_new_orders(user: &User) {
    let copied = || {
        user.batch("run incremental-load", 0);
        let latest = user.list::<Vec<serde_json::Value>>("history --limit 1", "steps").remove(0);
        latest.iter().map(|step| step["written"].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!(copied(), 0);
    user.batch("run import-orders --input examples/data/orders.csv", 0);
    assert_eq!(copied(), 19);
    user.batch("run import-orders --input examples/data/order-files/north.csv", 0);
    assert_eq!([copied(), copied()], [2, 0]);
    assert_eq!(user.count("sales"), 21);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_order_with_a_lower_id_that_commits_late_is_copied_by_a_later_run() {
    use batch_tests::program::{Pairing, Program};

    let program = Program::new(env!("CARGO_BIN_EXE_batch-examples"), Pairing::OnePostgres);
    let copied = || {
        program.run("run incremental-load").exits(0);
        program.query::<i64>("SELECT order_id FROM sales ORDER BY 1")
    };
    let order =
        |id| format!("INSERT INTO orders (id, country, total_cents) VALUES ({id}, 'DE', 100)");
    assert!(copied().is_empty());
    let late = program.target().connect().unwrap();
    late.execute_batch(&format!("BEGIN; {}", order(1))).unwrap();
    program.execute(&order(2));
    assert_eq!(copied(), [2]);
    late.execute_batch("COMMIT").unwrap();
    assert_eq!(copied(), [1, 2]);
}
