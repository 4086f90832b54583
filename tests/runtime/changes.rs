//! Restarts after the route has changed, by other parameters, answers or lists.

use std::collections::HashSet;

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

use crate::operator::*;
use crate::support::*;

#[step]
fn regions() -> HashSet<String> {
    names("a b c d e f").into_iter().collect()
}

#[job]
fn over_a_set() -> JobResult {
    for (_, region) in regions()?.iter().enumerate() {
        fill(region)?;
    }
    Ok(())
}

#[test]
fn rounds_that_are_numbered_in_a_set_run_once_each_or_are_refused_before_anything_runs() {
    let mut refusals = 0;
    for _ in 0..6 {
        let night = Night::failing_at("c3", over_a_set::with());
        let before = night.rows();
        if let Err(error) = night.app.launch(over_a_set::with()) {
            assert!(error.to_string().contains("moved in a numbered list"), "{error}");
            assert_eq!(night.rows(), before);
            night.follow(over_a_set::with(), &error.to_string(), ".accept_changes()").unwrap();
            refusals += 1;
        }
        assert_eq!(night.rows(), filled("a b c d e f"));
    }
    assert!(refusals > 0);
}

#[job]
fn numbered(#[param(identifying = false)] list: Vec<String>) -> JobResult {
    partition(list.iter().zip(1..), |(name, _)| fill(name)).threads(1)?;
    Ok(())
}

#[test]
fn numbered_partitions_are_not_repeated_once_a_bad_element_is_removed() {
    let night = Night::failing_at("b1", numbered::with(names("a b c d")));
    let call = numbered::with(names("a c d"));
    let refusal = night.refusal(call.clone());
    night.follow(call, &refusal, ".accept_changes()").unwrap();
    assert_eq!(night.rows(), filled("a c d"));
}

#[step]
fn list_folder(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    files
}

#[step(chunk = 2)]
fn fill_from(file: &Path) -> impl ChunkStep {
    read(Lines::from(file)).write(insert::with())
}

#[job]
fn numbered_files(folder: PathBuf) -> JobResult {
    let files = list_folder(&folder)?;
    partition(files.iter().enumerate(), |(_, file)| fill_from(file)).map(drop)
}

#[test]
fn numbered_partitions_are_not_repeated_once_a_bad_file_is_removed_and_the_list_is_made_again() {
    for (bad_row, kept) in [("b1", &[][..]), ("b3", &["b1", "b2"])] {
        for is_released in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            for name in names("a b c d") {
                std::fs::write(folder.path().join(&name), four_rows(&name).join("\n")).unwrap();
            }
            let call = numbered_files::with(folder.path().into());
            let night = Night::failing_at(bad_row, call.clone());
            let night = if is_released { night.into_released() } else { night };
            std::fs::remove_file(folder.path().join("b")).unwrap();
            let refusal = night.refusal(Launch::from(call.clone()).rerun("list_folder"));
            night.follow(call, &refusal, ".accept_changes()").unwrap();
            let (of_bad, others): (Vec<_>, Vec<_>) =
                night.rows().into_iter().partition(|row| row.starts_with('b'));
            assert_eq!(of_bad, kept);
            assert_eq!(others, filled("a c d"));
        }
    }
}

#[test]
fn a_numbered_element_is_known_however_far_it_has_moved() {
    let night = Night::failing_at("b3", numbered_rounds::with(names("a b")));
    let long = (0..5000).map(|number| format!("new{number}-")).chain(names("b a"));
    let refusal = night.refusal(numbered_rounds::with(long.collect()));
    assert!(refusal.contains("moved in a numbered list"), "{refusal}");
}

#[job]
fn numbered_rounds(#[param(identifying = false)] list: Vec<String>) -> JobResult {
    for (_, name) in list.iter().enumerate() {
        fill(name)?;
    }
    Ok(())
}

#[test]
fn a_half_done_numbered_partition_resumes_under_its_new_number() {
    let night = Night::failing_at("c3", numbered::with(names("a b c")));
    let call = numbered::with(names("new c a b"));
    night.world.fail("c3", 1);
    night.follow(call.clone(), &night.refusal(call.clone()), ".accept_changes()").unwrap_err();
    night.app.launch(call).unwrap();
    assert_eq!(night.rows(), filled("a b c new"));
}

#[job]
fn either_way(#[param(identifying = false)] verbose: bool) -> JobResult {
    if verbose {
        act("say-so")?;
        fill("a")?;
    } else {
        fill("a")?;
    }
    act("last")
}

#[test]
fn an_equal_call_on_the_other_branch_is_refused_before_anything_runs_and_can_take_over() {
    for failure in ["a3", "last"] {
        let night = Night::failing_at(failure, either_way::with(false));
        let refusal = night.refusal(either_way::with(true));
        assert!(refusal.contains("step `fill#2` has committed"), "{refusal}");
        night.follow(either_way::with(true), &refusal, ".accept_changes()").unwrap();
        assert_eq!((night.rows(), night.world.log()), (filled("a"), names("say-so last")));
    }
}

#[step(rerun)]
fn is_first_night(#[resource] world: &World) -> bool {
    world.check("first night").is_err()
}

#[job]
fn decided() -> JobResult {
    if is_first_night()? {
        fill("a")?;
    } else {
        fill("a")?;
    }
    act("last")
}

#[job]
fn optional() -> JobResult {
    if is_first_night()? {
        act("download")?;
    }
    fill("a")?;
    act("last")
}

#[test]
fn a_rerun_decider_may_drop_a_finished_step_but_not_repeat_it() {
    let night = Night::new();
    night.world.fail("first night", 1);
    night.fail_at("last", decided::with());
    night.refusal(decided::with());

    let night = Night::new();
    night.world.fail("first night", 1);
    night.fail_at("a3", optional::with());
    night.app.launch(optional::with()).unwrap();
    assert_eq!((night.rows(), night.world.log()), (filled("a"), names("download last")));
}

#[job]
fn early_or_late(#[param(identifying = false)] is_early: bool) -> JobResult {
    if is_early {
        fill("a")?;
    }
    if !is_early {
        fill("a")?;
    }
    act("last")
}

#[test]
fn an_equal_call_that_could_also_be_meant_twice_needs_the_operator_to_say_which() {
    for was_early in [true, false] {
        for (option, rows) in [(".carry_over", "a"), (".leave_behind", "a a")] {
            let night = Night::failing_at("last", early_or_late::with(was_early));
            let call = early_or_late::with(!was_early);
            let refusal = night.refusal(Launch::from(call.clone()).accept_changes());
            assert!(refusal.contains("can repeat the 4 items that `fill"), "{refusal}");
            night.follow(call, &refusal, option).unwrap();
            assert_eq!(night.rows(), filled(rows));
        }
    }
}

#[job]
fn each(#[param(identifying = false)] list: Vec<String>) -> JobResult {
    for name in &list {
        fill(name)?;
        act("refresh")?;
    }
    act("last")
}

#[test]
fn a_list_may_change_its_order_grow_or_only_lose_what_is_finished() {
    for (list, rows) in [("c b a", "a b c"), ("d c a e b", "a b c d e"), ("b", "a b")] {
        let night = Night::failing_at("b3", each::with(names("a b c")));
        night.app.launch(each::with(names(list))).unwrap();
        assert_eq!(night.rows(), filled(rows));
        assert_eq!(night.world.log().len(), names(rows).len() + 1);
    }
}

#[test]
fn a_finished_element_that_may_be_back_under_another_name_is_refused() {
    for (failure, list, new) in
        [("b1", "A b", "A"), ("b1", "b z", "z"), ("last", "b A", "A"), ("b1", "x/a x/b", "x/a")]
    {
        let night = Night::failing_at(failure, each::with(names("a b")));
        let refusal = night.refusal(each::with(names(list)));
        assert!(refusal.contains(&format!("such as `fill[{new}]`")), "{refusal}");
        let heir = if list == "x/a x/b" { "ELEMENT" } else { new };
        assert!(
            refusal.contains(&format!(r#".carry_over("fill[a]", "fill[{heir}]")`"#)),
            "{refusal}"
        );
    }
    let night = Night::failing_at("b1", each::with(names("a b")));
    let call = each::with(names("other b"));
    night.follow(call.clone(), &night.refusal(call), ".accept_changes()").unwrap();
    assert_eq!(night.rows(), filled("a b other"));
}

#[test]
fn a_list_that_has_lost_a_finished_element_goes_on_to_the_rest_once_that_is_accepted() {
    let night = Night::failing_at("b3", each::with(names("a b c")));
    let call = each::with(names("b c"));
    night.follow(call.clone(), &night.refusal(call), ".accept_changes()").unwrap();
    assert_eq!(night.rows(), filled("a b c"));
}

#[test]
fn numbered_rounds_are_not_repeated_after_the_repository_is_lost() {
    let night = Night::failing_at("b3", numbered::with(names("a b c"))).without_repository();
    let call = numbered::with(names("c a b"));
    let refusal = night.refusal(Launch::from(call.clone()).accept_changes());
    night.follow(call, &refusal, ".accept_changes()").unwrap();
    assert_eq!(night.rows(), filled("a b c"));
}

#[test]
fn the_advised_carry_over_gives_a_round_to_its_renamed_element() {
    let night = Night::failing_at("last", by_name::with(names("a b")));
    let call = by_name::with(names("A b"));
    let refusal = night.refusal(call.clone());
    let refusal = night.follow(call.clone(), &refusal, ".carry_over").unwrap_err().to_string();
    assert!(refusal.contains("`name` = a, and would now get A"), "{refusal}");
    night.follow(call, &refusal, r#".carry_over("fill[a]", "fill[A]").accept_changes()"#).unwrap();
    assert_eq!(night.rows(), filled("a b"));
}

#[job]
fn by_name(#[param(identifying = false)] list: Vec<String>) -> JobResult {
    partition(&list, |name| fill(name))?;
    act("last")
}

#[test]
fn a_list_that_has_lost_a_half_done_round_is_refused_before_its_first_round() {
    let night = Night::failing_at("b3", each::with(names("a b")));
    let refusal = night.refusal(each::with(names("c a")));
    assert!(refusal.contains("step `fill[b]` has committed part of its work"), "{refusal}");
}

#[step]
fn refresh(#[resource] world: &World) {
    world.note("refresh");
}

fn refreshes(night: &Night) -> usize {
    night.world.log().iter().filter(|action| *action == "refresh").count()
}

#[test]
fn a_new_round_may_make_a_call_without_arguments_that_the_job_also_makes_further_on() {
    #[job]
    fn refreshing(#[param(identifying = false)] list: Vec<String>) -> JobResult {
        for name in &list {
            fill(name)?;
            refresh()?;
        }
        refresh()?;
        act("last")
    }
    let night = Night::failing_at("last", refreshing::with(names("b")));
    night.app.launch(refreshing::with(names("a b c"))).unwrap();
    assert_eq!((night.rows(), refreshes(&night)), (filled("a b c"), 4));
}

#[test]
fn a_call_further_on_is_not_repeated_if_the_job_may_return_before_it() {
    #[job]
    fn returning(#[param(identifying = false)] is_short: bool) -> JobResult {
        if is_short {
            refresh()?;
        }
        if is_short {
            return Ok(());
        }
        refresh()?;
        act("last")
    }
    let night = Night::failing_at("last", returning::with(false));
    night.refusal(returning::with(true));
}

#[test]
fn one_command_lets_a_new_round_make_the_call_that_some_other_rounds_have_made() {
    #[job]
    fn choosy(#[param(identifying = false)] list: Vec<String>) -> JobResult {
        for name in &list {
            if name != "empty" {
                refresh()?;
            }
        }
        act("last")
    }
    let night = Night::failing_at("last", choosy::with(names("b c d")));
    let call = choosy::with(names("a b c d"));
    night.follow(call.clone(), &night.refusal(call), ".leave_behind").unwrap();
    assert_eq!(refreshes(&night), 4);
}

#[job]
fn with_heading(#[param(identifying = false)] list: Vec<String>) -> JobResult {
    for name in &list {
        if *name == list[0] {
            fill("heading")?;
        }
        act(name)?;
    }
    Ok(())
}

#[test]
fn a_call_that_only_the_first_round_makes_is_not_repeated_by_another_order() {
    let night = Night::failing_at("b", with_heading::with(names("a b")));
    let call = with_heading::with(names("b a"));
    night.follow(call.clone(), &night.refusal(call), ".carry_over").unwrap();
    assert_eq!(night.rows(), filled("heading"));
}

#[job]
fn by_position(#[param(identifying = false)] list: Vec<String>) -> JobResult {
    for index in 0..list.len() {
        fill(&list[index])?;
    }
    act("last")
}

#[test]
fn accepting_changes_does_not_give_a_position_the_work_of_the_element_that_stood_there() {
    let night = Night::failing_at("last", by_position::with(names("a")));
    let launch = || Launch::from(by_position::with(names("new a"))).accept_changes();
    assert!(night.refusal(launch()).contains("known only by a number"));
    night.app.launch(launch().carry_over("fill[0]", "fill[1]")).unwrap();
    assert_eq!(night.rows(), filled("a new"));
}

#[derive(Serialize, Deserialize)]
struct Span {
    from: u32,
    to: u32,
}

#[step]
fn copy_span(span: &Span, #[resource] world: &World) -> Result<(), String> {
    world.act(format!("{}-{}", span.from, span.to))
}

#[job]
fn in_spans(#[param(identifying = false)] middle: u32) -> JobResult {
    partition([Span { from: 0, to: middle }, Span { from: middle, to: 9 }], |span| {
        copy_span(span)
    })?;
    Ok(())
}

#[test]
fn ranges_that_are_drawn_anew_do_not_cover_finished_work_again() {
    let night = Night::failing_at("4-9", in_spans::with(4));
    let refusal = night.refusal(Launch::from(in_spans::with(5)).accept_changes());
    assert!(refusal.contains("its element is no longer in the list"), "{refusal}");
}

#[job]
fn without_end() -> JobResult {
    for number in 1.. {
        act(&number.to_string())?;
        if number == 3 {
            break;
        }
    }
    Ok(())
}

#[test]
fn a_list_without_end_resumes() {
    let night = Night::failing_at("3", without_end::with());
    night.app.launch(without_end::with()).unwrap();
    assert_eq!(night.world.log(), ["1", "2", "3"]);
}
