//! `stop`, `abandon` and `prune`, and how commands get on beside a busy job.

use std::io::Write;

use batch_tests::for_pairings;
use batch_tests::program::{Pairing, counts};
use flate2::write::GzEncoder;
use serde_json::json;

use crate::{HEADER, IMPORT, LENIENT_IMPORT, examples, ids};

for_pairings!([OneSqlite, OnePostgres]:
    after_abandon_run_starts_afresh,
    commands_get_through_while_an_import_runs_flat_out,
);
for_pairings!([OneSqlite, TwoSqlite, OnePostgres, TwoPostgres]: prune_forgets_history_but_not_completion);

fn after_abandon_run_starts_afresh(pairing: Pairing) {
    let program = examples(pairing);
    program.run(IMPORT).exits(1);
    program.run("stop 1").exits(1).logs("is not running");
    assert_eq!(program.json("abandon 1"), json!({ "abandoned": 1 }));
    program.run("restart 1").exits(1).logs("was abandoned");
    program.run(LENIENT_IMPORT).exits(0);
    program.run("abandon 2").exits(4);
    assert_eq!(program.statuses(), ["ABANDONED", "COMPLETED"]);
    assert_eq!(ids(&program), [1, 1, 5]);
}

fn prune_forgets_history_but_not_completion(pairing: Pairing) {
    let program = examples(pairing);
    program.run(LENIENT_IMPORT).exits(0);
    let convert = "run convert-orders --input orders.csv --output priced.csv --chunk 1";
    program.run(convert).exits(1);
    program.run("prune").exits(0).prints("0 instances");
    assert_eq!(program.json("prune --older-than 0"), json!({ "pruned": 1 }));
    assert_eq!(program.statuses(), ["FAILED"]);
    assert_eq!(program.query::<u64>("SELECT count(*) FROM _batch_skip"), [0]);

    program.run(LENIENT_IMPORT).exits(4);
    let resumed = program.json(&format!("{convert} --max-skips 1"));
    assert_eq!((&resumed["id"], counts(&resumed)), (&json!(3), [5, 2, 1, 2]));
    assert_eq!(ids(&program), [1, 5]);
}

/// A hundred million orders, which no machine imports while a few commands run.
fn endless_orders() -> Vec<u8> {
    let member = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let rows = member(&"1,A,a@b,de,1,1,2026-03-01,\n".repeat(20_000));
    [member(HEADER), rows.repeat(5000)].concat()
}

fn commands_get_through_while_an_import_runs_flat_out(pairing: Pairing) {
    let program = examples(pairing);
    program.write("endless.csv.gz", endless_orders());
    let command = "run import-orders --input endless.csv.gz";
    let mut import = program.start(command);
    import.wait_for_log("step load starts");
    import.wait_for("it has committed", || counts(&program.json("show 1"))[1] > 0);

    assert_eq!(program.statuses(), ["RUNNING"]);
    program.run(LENIENT_IMPORT).exits(0);
    assert_eq!(program.run(&format!("{command} --json")).exits(5).json()["id"], 1);
    for refused in [&format!("{command} --new"), "restart 1", "abandon 1"] {
        program.run(refused).exits(5).logs("running");
    }
    assert_eq!(program.json("stop 1"), json!({ "stopping": 1 }));

    import.wait().exits(3).prints("import-orders STOPPED");
    let written = counts(&program.json("show 1"))[1];
    assert_eq!(program.query::<u64>("SELECT count(*) FROM orders"), [written + 2]);
}
