//! Advice that leads to doing committed work again says how much, and where.

use batch_core::ErrorKind;
use batch_core::prelude::*;

use crate::operator::*;
use crate::support::*;

#[job]
fn loading(day: u32, #[param(identifying = false)] last: String) -> JobResult {
    partition(["a", "b"], |name| fill(name))?;
    fill(&last)?;
    act(&format!("report {day}"))
}

#[test]
fn a_rerun_is_advised_with_the_items_that_it_repeats_and_their_database() {
    let night = Night::failing_at("c3", loading::with(1, "c".into()));
    let refusal = night.refusal(loading::with(1, "d".into()));
    let cost = format!(
        "A rerun undoes nothing, and repeats the 2 items that `fill#2` wrote through `insert` (database: {})",
        night.database
    );
    assert!(refusal.ends_with(&cost), "{refusal}");
}

#[test]
fn a_new_instance_is_advised_with_all_that_it_repeats() {
    let night = Night::new();
    night.app.launch(loading::with(1, "c".into())).unwrap();
    let error = night.app.launch(loading::with(1, "c".into())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AlreadyComplete);
    let parts = [
        "repeats the 8 items that `fill` wrote",
        "; the 4 items that `fill#2`",
        "; whatever `act` did",
    ];
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

#[processor]
fn refusing(row: String) -> batch_core::Result<String> {
    match &*row {
        "a3" => Err(batch_core::Error::with_kind(ErrorKind::Changed, "the tariff has changed")),
        _ => Ok(row),
    }
}

#[step(chunk = 2)]
fn into_table() -> impl ChunkStep {
    read(four_rows::with("a")).process(refusing::with()).write(insert::with())
}

#[step(chunk = 2)]
fn into_file(path: &Path) -> impl ChunkStep {
    read(four_rows::with("a")).process(refusing::with()).write(LinesWriter::to(path))
}

#[test]
fn any_refusal_gets_the_count_unless_its_step_would_write_a_file_anew() {
    let (night, folder) = (Night::new(), tempfile::tempdir().unwrap());
    let error = night.app.launch(into_table::with()).unwrap_err().to_string();
    assert_eq!(error.matches("repeats the 2 items that `into-table` wrote").count(), 1, "{error}");
    let error = night.refusal(into_file::with(&folder.path().join("rows.txt")));
    assert!(error.ends_with(r#".rerun("into-file")`"#), "{error}");
}

#[step]
fn append(name: &str, path: &Path) -> impl ChunkStep {
    read(four_rows::with(name)).write(LinesWriter::to(path).append())
}

#[job]
fn appending(path: PathBuf, #[param(identifying = false)] name: String) -> JobResult {
    append(&name, &path)?;
    act("last")
}

#[test]
fn items_that_were_appended_are_counted_with_their_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.txt");
    let night = Night::failing_at("last", appending::with(path.clone(), "a".into()));
    let refusal = night.refusal(appending::with(path.clone(), "b".into()));
    let cost = format!("the 4 items that `append` appended to {}", path.display());
    assert!(refusal.ends_with(&cost), "{refusal}");
}
