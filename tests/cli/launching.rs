//! `run` and `restart`.

use batch_tests::for_pairings;
use batch_tests::program::{Pairing, counts};
use serde_json::json;

use crate::{IMPORT, LENIENT_IMPORT, bare, edit_orders, examples, ids};

for_pairings!(all: a_failed_instance_resumes_and_a_completed_one_does_not);
for_pairings!([OneSqlite, OnePostgres]:
    new_repeats_finished_work,
    a_job_with_no_identifying_parameters_starts_its_next_instance,
    restart_takes_the_latest_parameters,
    rerun_repeats_one_step,
    changed_input_is_refused_until_it_is_accepted,
);

fn a_failed_instance_resumes_and_a_completed_one_does_not(pairing: Pairing) {
    let program = examples(pairing);
    let failed =
        program.run(&format!("{IMPORT} --json")).exits(1).logs("orders.csv, line 4").json();
    assert_eq!((&failed["status"], counts(&failed)), (&json!("FAILED"), [2, 1, 1, 0]));
    assert!(failed["error"].as_str().unwrap().contains("has no @"));

    let completed = program.json(LENIENT_IMPORT);
    assert_eq!((&completed["id"], &completed["job"]), (&json!(2), &json!("import-orders")));
    assert_eq!((&completed["status"], counts(&completed)), (&json!("COMPLETED"), [5, 2, 1, 2]));
    assert_eq!(completed["instance"], failed["instance"]);
    assert_eq!(completed["steps"][1]["name"], "load");

    assert_eq!(program.run(IMPORT).exits(4).logs("already completed").stdout, "");
    assert_eq!(program.run(&format!("{IMPORT} --json")).exits(4).json(), completed);
    assert_eq!(program.json(&format!("{IMPORT} --ok-if-complete")), completed);
    program.run("restart 1").exits(4);
    assert_eq!(program.json("show 1"), failed);
    assert_eq!(program.history(), [failed, completed]);
    assert_eq!(ids(&program), [1, 5]);
}

fn new_repeats_finished_work(pairing: Pairing) {
    let program = examples(pairing);
    let first = program.json(LENIENT_IMPORT);
    let second = program.json(&format!("{LENIENT_IMPORT} --new"));
    assert_ne!(first["instance"], second["instance"]);
    assert_eq!(ids(&program), [1, 1, 5, 5]);
    program.run("run --ok-if-complete import-orders --input orders.csv").exits(0);
    assert_eq!(program.statuses(), ["COMPLETED"; 2]);
}

fn a_job_with_no_identifying_parameters_starts_its_next_instance(pairing: Pairing) {
    let program = bare(pairing);
    assert_ne!(program.json("run hello")["instance"], program.json("run hello")["instance"]);
}

fn restart_takes_the_latest_parameters(pairing: Pairing) {
    let program = examples(pairing);
    program.run(IMPORT).exits(1);
    program.run("run import-orders --input orders.csv --chunk 2").exits(1);
    edit_orders(&program, "chen.example", "chen@example");
    edit_orders(&program, "many", "7");
    let restarted = program.json("restart 1");
    assert_eq!((&restarted["id"], &restarted["parameters"]["chunk"]), (&json!(3), &json!(2)));
    assert_eq!(ids(&program), [1, 3, 4, 5]);
}

fn rerun_repeats_one_step(pairing: Pairing) {
    let program = examples(pairing);
    program.run(LENIENT_IMPORT).exits(0);
    program.run("restart 1 --rerun lode").exits(2).logs("no step `lode`");
    let again = program.json("restart 1 --rerun load");
    assert_eq!([&again["steps"][0]["execution"], &again["steps"][1]["execution"]], [1, 2]);
    assert_eq!(counts(&again), [5, 2, 1, 2]);
    assert_eq!(ids(&program), [1, 1, 5, 5]);
}

fn changed_input_is_refused_until_it_is_accepted(pairing: Pairing) {
    let program = examples(pairing);
    program.run(IMPORT).exits(1);
    edit_orders(&program, "Ana,", "Eva,");
    program.run(LENIENT_IMPORT).exits(1).logs("orders.csv").logs("--accept-changes");
    assert_eq!(ids(&program), [1]);
    program.run("restart 2 --accept-changes").exits(0);
    assert_eq!(ids(&program), [1, 5]);
}

#[test]
fn advice_is_given_as_commands_and_as_data_when_it_fails_and_later() {
    let program = examples(Pairing::OneSqlite);
    program.run(IMPORT).exits(1);
    edit_orders(&program, "Ana,", "Eva,");
    let ways = ". Put the input back as it was; or go on from the same file and record number with \
                `restart 2 --accept-changes`; or start over with `run --new`. A new instance undoes \
                nothing, and repeats the 1 item that `load` wrote";
    let refused = program.run(&format!("{LENIENT_IMPORT} --json")).exits(1).logs(ways).json();
    program.run("show 2").exits(0).prints(ways);
    for execution in [&refused, &program.json("show 2"), &program.json("history")[0]] {
        assert!(execution["error"].as_str().unwrap().contains(ways), "{execution}");
        let advice = json!({
            "purpose": "go on from the same file and record number",
            "actions": [{ "action": "restart" }, { "action": "accept_changes" }],
            "execution": 2,
            "repeats": [],
        });
        assert_eq!(execution["advice"][1], advice);
    }
}

#[test]
fn one_file_is_one_instance_however_it_is_spelt() {
    let program = examples(Pairing::OneSqlite);
    program.run(LENIENT_IMPORT).exits(0).prints("import-orders COMPLETED");
    program.run("run import-orders --input ./orders.csv").exits(4);
    let mut in_full = program.command("run import-orders --input");
    assert_eq!(in_full.arg(program.path("orders.csv")).output().unwrap().status.code(), Some(4));
}

#[test]
fn wrong_usage_is_named_and_stores_nothing() {
    let program = bare(Pairing::OneSqlite);
    for (arguments, named) in [
        ("", "Usage"),
        ("run", "Usage"),
        ("launch hello", "launch"),
        ("run import_orders --input a.csv", "import-orders"),
        ("run import-orders", "--input"),
        ("run import-orders --input a.csv --chunk many", "--chunk"),
        ("run import-orders --input a.csv --max-skips -1", "--max-skips"),
        ("run import-orders --input a.csv --input b.csv", "--input"),
        ("run hello --colour red", "--colour"),
        ("run hello --repository mysql://127.0.0.1/jobs", "--repository"),
        ("run hello --database=", "--database"),
        ("graph nothing", "nothing"),
        ("graph hello --format png", "png"),
        ("history nothing", "nothing"),
        ("history --status lost", "--status"),
        ("show first", "<ID>"),
        ("show 9223372036854775808", "<ID>"),
        ("prune --older-than soon", "--older-than"),
    ] {
        assert_eq!(program.run(arguments).exits(2).logs(named).stdout, "", "{arguments}");
    }
    assert_eq!(program.list(""), [""; 0]);
}
