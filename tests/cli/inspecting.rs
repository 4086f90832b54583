//! The commands that only read.

use batch_tests::for_pairings;
use batch_tests::program::Pairing;
use serde_json::{Value, json};

use crate::{BAD_EMAIL, BAD_NUMBER, HEADER, IMPORT, LENIENT_IMPORT, bare, examples, ids};

for_pairings!([OneSqlite, OnePostgres]:
    history_filters_and_pages,
    show_gives_steps_counts_and_the_error,
    looking_creates_no_repository,
);
for_pairings!([OneSqlite, TwoSqlite, OnePostgres, TwoPostgres]: skips_can_be_mended_and_fed_back);

#[test]
fn help_is_made_from_the_doc_comments() {
    let program = bare(Pairing::OneSqlite);
    program.run("--help").exits(0).prints("BATCH_REPOSITORY").prints("5 already running");
    program.run("run --help").exits(0).prints("Prices the orders of a file");
    let help = program.run("run import-orders --help").exits(0);
    help.prints("--chunk <NUMBER>").prints("Records to a chunk. [default: 1000]");
}

#[test]
fn jobs_lists_each_job_with_its_parameters() {
    let program = bare(Pairing::OneSqlite);
    program.run("jobs").exits(0).prints("import-orders --input PATH [--max-skips NUMBER]");
    let jobs = program.json("jobs");
    let import = jobs.as_array().unwrap().iter().find(|job| job["name"] == "import-orders");
    let facts = |index: usize| {
        json!(
            ["name", "required", "identifying"]
                .map(|key| &import.unwrap()["parameters"][index][key])
        )
    };
    assert_eq!(facts(0), json!(["input", true, true]));
    assert_eq!(facts(1), json!(["max-skips", false, false]));
}

#[test]
fn graph_has_four_notations() {
    let program = bare(Pairing::OneSqlite);
    program.run("graph football").exits(0).prints("split:\n    load-players");
    program.run("graph football --format mermaid").exits(0).prints("flowchart").prints("summarize");
    program.run("graph football --format dot").exits(0).prints("digraph").prints("summarize");
    let graph = program.json("graph hello");
    assert_eq!(graph["vertices"][1]["label"], "greet");
    assert_eq!(graph["edges"][0], json!({ "from": 0, "to": 1, "label": "" }));
    assert_eq!(program.list(""), [""; 0]);
}

fn history_filters_and_pages(pairing: Pairing) {
    let program = examples(pairing);
    program.run(IMPORT).exits(1);
    program.run("run hello").exits(0);
    program.run(LENIENT_IMPORT).exits(0);
    let listed = |filter: &str| -> Vec<Value> {
        let executions = program.json(&format!("history {filter}"));
        executions.as_array().unwrap().iter().map(|execution| execution["id"].clone()).collect()
    };
    assert_eq!(listed(""), [3, 2, 1]);
    assert_eq!(listed("import-orders"), [3, 1]);
    assert_eq!(listed("import-orders --status failed"), [1]);
    assert_eq!(listed("--limit 1 --before 3"), [2]);
    assert_eq!(listed("football"), [0; 0]);
    let page = program.run("history --limit 2").exits(0).logs("--before 2");
    let first: Vec<_> = page.stdout.lines().nth(1).unwrap().split_whitespace().take(3).collect();
    assert_eq!((first, page.stdout.lines().count()), (vec!["3", "import-orders", "COMPLETED"], 3));
}

fn show_gives_steps_counts_and_the_error(pairing: Pairing) {
    let program = examples(pairing);
    program.run(IMPORT).exits(1);
    let shown = program.run("show 1").exits(0).prints("import-orders FAILED").prints("has no @");
    let load = shown.stdout.lines().find(|line| line.starts_with("load")).unwrap();
    assert_eq!(
        load.split_whitespace().take(6).collect::<Vec<_>>().join(" "),
        "load FAILED 2 1 1 0"
    );
    for command in ["show", "skips", "restart", "stop", "abandon"] {
        program.run(&format!("{command} 2")).exits(1).logs("there is no execution 2");
    }
}

fn skips_can_be_mended_and_fed_back(pairing: Pairing) {
    let program = examples(pairing);
    program.run(IMPORT).exits(1);
    program.run(LENIENT_IMPORT).exits(0);
    program.run("skips 2").exits(0).prints("line 4 (load, process)").prints("line 5 (load, read)");
    let skips = program.json("skips 1");
    assert_eq!(skips, program.json("skips 2 --step load"));
    assert_eq!([&skips[0]["stage"], &skips[1]["stage"]], ["process", "read"]);
    assert_eq!(skips[0]["raw"], BAD_EMAIL.trim_end());
    assert_eq!(program.json("skips 2 --step create-orders"), json!([]));
    program.run("skips 2 --step lode").exits(2);

    let raw = program.run("skips 2 --raw").exits(0).stdout;
    assert_eq!(raw, [HEADER, BAD_EMAIL, BAD_NUMBER].concat());
    program.write("mended.csv", raw.replace("chen.", "chen@").replace("many", "7"));
    program.run("run import-orders --input mended.csv").exits(0);
    assert_eq!(ids(&program), [1, 3, 4, 5]);
}

#[test]
fn skips_are_listed_by_step_name_whichever_step_started_first() {
    let program = bare(Pairing::OneSqlite);
    program.write("bad.csv", "too short\n");
    program.run("run football --players bad.csv --games bad.csv --max-skips 1").exits(0);
    let skips = program.json("skips 1");
    assert_eq!([&skips[0]["step"], &skips[1]["step"]], ["load-games", "load-players"]);
}

fn looking_creates_no_repository(pairing: Pairing) {
    let program = bare(pairing);
    assert_eq!(program.run("history --json").exits(0).logs("no repository").json(), json!([]));
    for command in ["show 1", "skips 1", "restart 1", "stop 1", "abandon 1", "prune"] {
        program.run(command).exits(1).logs("there is no repository");
    }
    assert_eq!(program.list(""), [""; 0]);
    assert!(!program.repository().connect().unwrap().has_table("_batch_schema").unwrap());
}

#[test]
fn looking_leaves_a_file_that_is_no_repository_as_it_was() {
    let program = bare(Pairing::OneSqlite);
    program.write("empty.db", "");
    let other = batch_core::database::rusqlite::Connection::open(program.path("other.db")).unwrap();
    other.execute_batch("CREATE TABLE notes (text TEXT)").unwrap();
    drop(other);
    let contents =
        || ["empty.db", "other.db"].map(|name| std::fs::read(program.path(name)).unwrap());
    let before = contents();
    for name in ["empty.db", "other.db"] {
        program.run(&format!("history --repository {name}")).exits(0).logs("no repository");
        program.run(&format!("show 1 --repository {name}")).exits(1).logs("no repository");
    }
    assert_eq!(program.list(""), ["empty.db", "other.db"]);
    assert!(contents() == before);
}
