//! Restarts after the job's code was edited. Each test runs on what 0.1.0 stored, too, where it can.

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

use crate::operator::*;
use crate::support::*;

/// A module with one version of the job `nightly`.
macro_rules! version {
    ($name:ident, $output:ty, $body:block $($item:item)*) => {
        mod $name {
            use super::*;

            $($item)*

            #[job]
            pub fn nightly() -> JobResult<$output> $body
        }
    };
}

/// The failed instance, with and without the outline of its body.
fn nights<T: batch_core::item::Stored>(action: &str, call: batch_core::Call<T>) -> [Night; 2] {
    [Night::failing_at(action, call.clone()), Night::failing_at(action, call).into_released()]
}

#[step(chunk = 2)]
fn import(name: &str) -> impl ChunkStep {
    read(four_rows::with(name)).write(insert::with())
}

version!(plain, (), {
    fill("a")?;
    act("last")
});
version!(renamed, (), {
    act("new")?;
    import("a")?;
    act("last")
});
version!(wrapped, (), {
    for name in ["new", "a"] {
        fill(name)?;
    }
    act("last")
});
version!(grown, (), {
    fill("before")?;
    fill("a")?;
    fill("after")?;
    act("last")
});
version!(shrunk, (), { act("last") });

#[test]
fn a_renamed_step_is_refused_before_anything_runs_until_its_work_is_carried_over() {
    for night in ["a3", "last"].into_iter().flat_map(|at| nights(at, plain::nightly::with())) {
        night.refusal(renamed::nightly::with());
        let refusal = night.refusal(Launch::from(renamed::nightly::with()).accept_changes());
        let is_guess =
            refusal.contains("`import`") && refusal.contains(r#".carry_over("fill", "NEW")`"#);
        assert!(is_guess || refusal.contains(r#".carry_over("fill", "import")`"#), "{refusal}");
        night.fail_at("new", Launch::from(renamed::nightly::with()).carry_over("fill", "import"));
        night.app.launch(renamed::nightly::with()).unwrap();
        assert_eq!((night.rows(), night.world.log()), (filled("a"), names("new last")));
    }
}

#[job]
fn loading() -> JobResult {
    fill("a")?;
    partition(["b", "c"], |name| fill(name)).map(drop)
}

#[job]
fn importing() -> JobResult {
    fill("a")?;
    partition(["b", "c"], |name| fill(name)).map(drop)
}

version!(nested, (), { loading() });
version!(nested_renamed, (), { importing() });

#[test]
fn a_renamed_nested_job_is_carried_over_as_a_whole() {
    for night in nights("c3", nested::nightly::with()) {
        let call = nested_renamed::nightly::with();
        night.refusal(call.clone());
        night.app.launch(Launch::from(call).carry_over("loading", "importing")).unwrap();
        assert_eq!(night.rows(), filled("a b c"));
    }
}

#[test]
fn a_refused_edit_can_be_taken_back_or_its_old_work_let_go() {
    for night in nights("a3", plain::nightly::with()) {
        night.refusal(renamed::nightly::with());
        night.app.launch(plain::nightly::with()).unwrap();
        assert_eq!(night.rows(), filled("a"));
    }
    let night = Night::failing_at("last", plain::nightly::with());
    let refusal = night.refusal(renamed::nightly::with());
    night.world.fail("new", 1);
    night.follow(renamed::nightly::with(), &refusal, ".leave_behind").unwrap_err();
    night.app.launch(renamed::nightly::with()).unwrap();
    assert_eq!(night.rows(), filled("a a"));
}

#[test]
fn a_carry_over_that_names_no_step_or_no_call_changes_nothing() {
    let night = Night::failing_at("last", plain::nightly::with());
    for (old, new, problem) in [
        ("fil", "fill[a]", "no step `fil` has run"),
        ("fill", "fil", "the job has no step `fil`"),
        ("fill", "fill", "named like `fill[ELEMENT]`"),
    ] {
        let launch = Launch::from(wrapped::nightly::with()).carry_over(old, new);
        let error = night.app.launch(launch).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
    night.app.launch(plain::nightly::with()).unwrap();
    assert_eq!(night.rows(), filled("a"));
}

#[test]
fn a_call_that_is_wrapped_in_a_loop_is_refused_and_then_goes_on_in_its_round() {
    for night in ["a3", "last"].into_iter().flat_map(|at| nights(at, plain::nightly::with())) {
        let refusal = night.refusal(wrapped::nightly::with());
        if refusal.contains(".accept_changes()") {
            night.follow(wrapped::nightly::with(), &refusal, ".accept_changes()").unwrap();
        } else {
            let launch = Launch::from(wrapped::nightly::with()).carry_over("fill", "fill[a]");
            night.app.launch(launch).unwrap();
        }
        assert_eq!(night.rows(), filled("a new"));
    }
}

#[test]
fn adding_calls_of_a_step_around_one_or_removing_a_finished_one_needs_no_flag() {
    for at in ["a3", "last"] {
        let night = Night::failing_at(at, plain::nightly::with());
        night.fail_at("before3", grown::nightly::with());
        night.app.launch(grown::nightly::with()).unwrap();
        assert_eq!(night.rows(), filled("a after before"));
    }
    for night in nights("last", plain::nightly::with()) {
        night.app.launch(shrunk::nightly::with()).unwrap();
        assert_eq!((night.rows(), night.world.log()), (filled("a"), names("last")));
    }
}

#[test]
fn a_renamed_step_is_carried_over_again_after_the_repository_is_lost() {
    for at in ["a3", "last"] {
        let night = Night::failing_at(at, plain::nightly::with());
        let launch = || Launch::from(renamed::nightly::with());
        night.fail_at("new", launch().carry_over("fill", "import"));
        let night = night.without_repository();
        assert!(night.refusal(launch()).contains("knows nothing of it"));
        for launch in [launch().accept_changes(), launch(), launch().accept_changes()] {
            assert!(night.refusal(launch).contains(r#".carry_over("fill", "#));
        }
        night.app.launch(launch().carry_over("fill", "import")).unwrap();
        assert_eq!((night.rows(), night.world.log()), (filled("a"), names("new last")));
    }
}

version!(fills_each, (), {
    for name in ["a", "b", "c"] {
        fill(name)?;
    }
    Ok(())
});
version!(imports_each, (), {
    for name in ["a", "b", "c"] {
        import(name)?;
    }
    Ok(())
});

#[test]
fn rounds_from_before_a_rename_are_not_repeated_after_the_repository_is_lost() {
    let night = Night::failing_at("b1", fills_each::nightly::with());
    let call = imports_each::nightly::with();
    night.fail_at("c3", Launch::from(call.clone()).carry_over("fill", "import"));
    let night = night.without_repository();
    let refusal = night.refusal(Launch::from(call.clone()).accept_changes());
    night.follow(call, &refusal, r#".carry_over("fill", "import")"#).unwrap();
    assert_eq!(night.rows(), filled("a b c"));
}

#[test]
fn calls_whose_numbers_an_edit_has_changed_keep_their_work_after_the_repository_is_lost() {
    for at in ["before3", "a3", "after3"] {
        let night = Night::failing_at("a3", plain::nightly::with());
        let launch = || Launch::from(grown::nightly::with());
        night.fail_at(at, launch());
        let night = night.without_repository();
        for _ in 0..2 {
            night.refusal(launch().accept_changes());
        }
        night
            .app
            .launch(launch().carry_over("fill", "fill#2").carry_over("fill~2", "fill"))
            .unwrap();
        assert_eq!(night.rows(), filled("a after before"));
    }
}

version!(in_order, (), {
    fill("a")?;
    fill("b").map(drop)
});
version!(swapped, (), {
    fill("b")?;
    fill("a").map(drop)
});

version!(first_renamed, (), {
    import("a")?;
    fill("b").map(drop)
});
version!(import_added, (), {
    import("a")?;
    fill("a")?;
    fill("b").map(drop)
});

#[test]
fn a_step_whose_old_name_has_passed_to_the_next_call_is_refused_before_it_runs() {
    for (call, option, rows) in [
        (first_renamed::nightly::with(), r#".carry_over("fill", "import")"#, "a b"),
        (import_added::nightly::with(), r#".carry_over("fill", "fill")"#, "a a b"),
    ] {
        let failed = || Night::failing_at("a3", in_order::nightly::with());
        for night in [failed().into_released(), failed().without_repository()] {
            let refusal = night.refusal(Launch::from(call.clone()).accept_changes());
            night.follow(call.clone(), &refusal, option).unwrap();
            assert_eq!(night.rows(), filled(rows));
        }
    }
}

#[test]
fn calls_that_have_changed_places_are_not_accepted_with_the_work_of_each_other() {
    let launch = || Launch::from(swapped::nightly::with());
    let failed = || Night::failing_at("b3", in_order::nightly::with());
    for night in [failed().into_released(), failed().without_repository()] {
        for _ in 0..2 {
            let refusal = night.refusal(launch().accept_changes());
            assert!(
                refusal.contains(r#".carry_over("fill#2", "fill").carry_over("fill", "NEW")"#),
                "{refusal}"
            );
        }
        night
            .app
            .launch(launch().carry_over("fill#2", "fill").carry_over("fill", "fill#2"))
            .unwrap();
        assert_eq!(night.rows(), filled("a b"));
    }
}

#[test]
fn rerun_means_the_step_that_show_lists_under_that_name() {
    let night = Night::failing_at("last", plain::nightly::with());
    let finished = night.app.launch(grown::nightly::with()).unwrap();
    let steps = finished.execution.steps.iter().map(|step| (&*step.name, &*step.site));
    assert!(steps.eq([
        ("fill", "fill#2"),
        ("act", "act"),
        ("fill~2", "fill"),
        ("fill#3", "fill#3")
    ]));
    night.app.launch(Launch::from(grown::nightly::with()).rerun("fill")).unwrap();
    assert_eq!(night.rows(), filled("a a after before"));
}

macro_rules! over_regions {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        version!($name, (), {
            for region in ["a", "b", "c"].map(|name| Region { name: name.into(), ..Default::default() }) {
                fill_region(&region)?;
            }
            Ok(())
        }

        #[derive(Default, Serialize, Deserialize)]
        struct Region { name: String, parent: Option<String>, $($field: $type),* }

        #[step(chunk = 2)]
        fn fill_region(region: &Region) -> impl ChunkStep {
            read(four_rows::with(&*region.name)).write(insert::with())
        });
    };
}

over_regions!(regions {});
over_regions!(with_option { note: Option<String> });
over_regions!(with_number { rank: u32 });

#[test]
fn an_element_that_gains_a_field_does_not_run_again() {
    for night in nights("b3", regions::nightly::with()) {
        night.refusal(Launch::from(with_number::nightly::with()).accept_changes());
        let refusal = night.refusal(with_option::nightly::with());
        night.follow(with_option::nightly::with(), &refusal, ".accept_changes()").unwrap();
        assert_eq!(night.rows(), filled("a b c"));
    }
}

#[step]
fn count(transaction: &Transaction) -> batch_core::Result<u32> {
    transaction.query_one("SELECT count(*) FROM rows", ())
}

version!(both_counts, (u32, u32), {
    let before = count()?;
    fill("a")?;
    let after = count()?;
    act("last")?;
    Ok((before, after))
});
version!(last_count, u32, {
    fill("a")?;
    let after = count()?;
    act("last")?;
    Ok(after)
});

#[test]
fn an_answer_does_not_pass_to_the_next_call_when_its_own_is_deleted() {
    let [night, released] = nights("last", both_counts::nightly::with());
    assert_eq!(night.app.launch(last_count::nightly::with()).unwrap().result, 4);
    released.refusal(Launch::from(last_count::nightly::with()).accept_changes());

    let [night, released] = nights("a3", both_counts::nightly::with());
    let refusal = night.refusal(last_count::nightly::with());
    assert_eq!(night.follow(last_count::nightly::with(), &refusal, ".leave_behind").unwrap(), 4);
    released.refusal(Launch::from(last_count::nightly::with()).accept_changes());
}

#[test]
fn an_answer_does_not_pass_to_a_call_that_is_inserted_above_its_own() {
    let [night, released] = nights("last", last_count::nightly::with());
    released.refusal(Launch::from(both_counts::nightly::with()).accept_changes());
    let refusal = night.refusal(both_counts::nightly::with());
    night.database.connect().unwrap().execute_batch("DELETE FROM rows").unwrap();
    let counts = night.follow(both_counts::nightly::with(), &refusal, ".accept_changes()");
    assert_eq!(counts.unwrap(), (0, 4));
}

version!(one_statement, (), {
    execute_sql("INSERT INTO rows VALUES ('old')")?;
    act("last")
});
version!(two_statements, (), {
    execute_sql("INSERT INTO rows VALUES ('new')")?;
    execute_sql("INSERT INTO rows VALUES ('old')")?;
    act("last")
});

#[test]
fn a_statement_that_is_added_above_a_finished_one_runs_and_the_old_one_does_not() {
    let call = two_statements::nightly::with;
    for launch in [Launch::from(call()), Launch::from(call()).accept_changes()] {
        let night = Night::failing_at("last", one_statement::nightly::with());
        night.app.launch(launch).unwrap();
        assert_eq!(night.rows(), ["new", "old"]);
    }
    let released = Night::failing_at("last", one_statement::nightly::with()).into_released();
    let refusal = released.refusal(Launch::from(call()).accept_changes());
    assert!(refusal.contains(r#".carry_over("execute-sql", "execute-sql#2")`"#), "{refusal}");
    released.app.launch(Launch::from(call()).carry_over("execute-sql", "execute-sql#2")).unwrap();
    assert_eq!(released.rows(), ["new", "old"]);
}

version!(one_pause, (), {
    act("prepare")?;
    pause()?;
    act("pay")
});
version!(two_pauses, (), {
    pause()?;
    act("prepare")?;
    pause()?;
    act("pay")
});

#[test]
fn a_pause_that_is_added_above_one_that_was_passed_still_stops_the_job() {
    let night = Night::new();
    night.app.launch(one_pause::nightly::with()).unwrap_err();
    night.world.fail("pay", 1);
    night.app.clone().job::<one_pause::nightly>().launch(Launch::restart(1)).unwrap_err();
    let error = night.app.launch(two_pauses::nightly::with()).unwrap_err();
    assert_eq!(error.kind(), batch_core::ErrorKind::Stopped);
}

macro_rules! looking_up {
    ($name:ident, $(#[$attribute:meta])* $field:ident) => {
        version!($name, Option<u32>, {
            let found = look_up()?;
            act("last")?;
            Ok(found[0].$field)
        }

        #[derive(Serialize, Deserialize)]
        struct Found { $(#[$attribute])* $field: Option<u32> }

        #[step]
        fn look_up() -> Vec<Found> {
            vec![Found { $field: Some(7) }]
        });
    };
}

looking_up!(discount, discount);
looking_up!(rebate, rebate);
looking_up!(
    aliased,
    #[serde(alias = "discount")]
    rebate
);

#[test]
fn a_result_whose_optional_field_is_renamed_does_not_read_back_as_none() {
    let night = Night::failing_at("last", discount::nightly::with());
    let refusal = night.refusal(rebate::nightly::with());
    assert!(
        refusal.contains("step `look-up`: its stored result has a value in `discount`"),
        "{refusal}"
    );
    assert_eq!(night.app.launch(aliased::nightly::with()).unwrap().result, Some(7));
}

macro_rules! with_parameter {
    ($name:ident, $parameter:ident = $value:literal) => {
        version!($name, (), { fixed_fill($value).map(drop) }

        #[step(chunk = 2, name = "fill")]
        fn fixed_fill($parameter: &str) -> impl ChunkStep {
            read(four_rows::with($parameter)).write(insert::with())
        });
    };
}

with_parameter!(same_value, region = "a");
with_parameter!(other_value, region = "b");

#[test]
fn the_argument_of_a_renamed_parameter_is_still_checked() {
    for night in nights("a3", plain::nightly::with()) {
        let refusal = night.refusal(other_value::nightly::with());
        assert!(refusal.contains("`name` = a, and would now get `region` = b"), "{refusal}");
        night.app.launch(same_value::nightly::with()).unwrap();
        assert_eq!(night.rows(), filled("a"));
    }
}

macro_rules! reading {
    ($name:ident, $step:ident) => {
        mod $name {
            use super::*;

            #[step]
            fn $step(file: &Path) -> impl ChunkStep {
                read(Lines::from(file)).write(insert::with())
            }

            #[job]
            pub fn nightly(file: PathBuf) -> JobResult {
                $step(&file)?;
                act("last")
            }
        }
    };
}

reading!(reads, read_lines);
reading!(takes, take_lines);

#[test]
fn work_that_is_carried_over_keeps_the_version_of_the_file_that_it_read() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("lines.txt");
    std::fs::write(&file, "old\n").unwrap();
    let night = Night::failing_at("last", reads::nightly::with(file.clone()));
    let call = takes::nightly::with(file.clone());
    night.fail_at("last", Launch::from(call.clone()).carry_over("read-lines", "take-lines"));
    std::fs::write(&file, "newer\n").unwrap();
    let refusal = night.refusal(call.clone());
    assert!(refusal.contains("lines.txt has other content"), "{refusal}");
    night.follow(call, &refusal, ".rerun").unwrap();
    assert_eq!(night.rows(), ["newer", "old"]);
}

macro_rules! exporting {
    ($name:ident, $step:ident) => {
        mod $name {
            use super::*;

            #[step(chunk = 2)]
            fn $step(name: &str, folder: &Path) -> impl ChunkStep {
                read(four_rows::with(name))
                    .process(checked::with())
                    .write(LinesWriter::to(folder.join(name)))
            }

            #[job]
            pub fn nightly(folder: PathBuf) -> JobResult {
                partition(["a", "b"], |name| $step(name, &folder)).map(drop)
            }
        }
    };
}

#[processor]
fn checked(row: String, #[resource] world: &World) -> Result<String, String> {
    world.act(&row).map(|()| row)
}

exporting!(exports, export);
exporting!(publishes, publish);

#[test]
fn partitions_with_half_written_files_are_carried_over_together() {
    let folder = tempfile::tempdir().unwrap();
    let night = Night::failing_at("b3", exports::nightly::with(folder.path().into()));
    let call = publishes::nightly::with(folder.path().into());
    night
        .follow(call.clone(), &night.refusal(call), r#".carry_over("export", "publish")"#)
        .unwrap();
    assert_eq!(night.world.log().len(), 8);
    assert_eq!(std::fs::read_to_string(folder.path().join("b")).unwrap(), "b1\nb2\nb3\nb4\n");
}
