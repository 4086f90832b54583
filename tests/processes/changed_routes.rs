//! A kill, and then a route on which the committed work has another name.

use batch_tests::for_pairings;
use batch_tests::program::Pairing;

use crate::{fixture, in_table, kill_at};

for_pairings!([OneSqlite, TwoSqlite, OnePostgres, SqliteAndPostgres]:
    rounds_that_are_numbered_in_a_set_run_once_each,
    work_is_carried_over_or_left_behind,
);

fn rounds_that_are_numbered_in_a_set_run_once_each(pairing: Pairing) {
    let all: Vec<u32> =
        (1..=6).flat_map(|region| (1..=4).map(move |id| region * 10 + id)).collect();
    // Now and then, the set has the same order again.
    let is_refused = |_| {
        let program = fixture(pairing);
        kill_at(&program, "write-33", "run numbered-regions");
        let before = in_table(&program);
        let again = program.run("run numbered-regions");
        let is_refused = program.statuses() != ["CRASHED", "COMPLETED"];
        if is_refused {
            again.exits(1).logs("moved in a numbered list").logs("`restart 2 --accept-changes`");
            assert_eq!(in_table(&program), before);
            program.run("restart 2 --accept-changes").exits(0);
        }
        assert_eq!(in_table(&program), all);
        is_refused
    };
    assert!((0..10).any(is_refused));
}

fn work_is_carried_over_or_left_behind(pairing: Pairing) {
    for (option, ids) in [
        ("--carry-over fill-region fill-region#2", &[11, 12, 13, 14][..]),
        ("--leave-behind fill-region", &[11, 11, 12, 12, 13, 14]),
    ] {
        let program = fixture(pairing);
        kill_at(&program, "write-13", "run early-or-late --early");
        let refusal = program.run("run early-or-late").exits(1);
        refusal.logs("`restart 2 --carry-over fill-region 'fill-region#2'`");
        program.run("restart 2 --accept-changes").exits(1);
        assert_eq!(in_table(&program), [11, 12]);
        program.run(&format!("restart 3 {option}")).exits(0);
        assert_eq!(in_table(&program), ids);
    }
}
