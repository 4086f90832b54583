//! What rust-analyzer makes of a job's body, whole or half typed.
//!
//! It needs rust-analyzer, as `BATCH_TEST_RUST_ANALYZER` or on the path, and the standard library's
//! source, as `RUST_SRC_PATH` or in the toolchain.

mod client;

use std::path::{Path, PathBuf};

use client::Editor;
use serde_json::Value;

const STEPS: &str = r#"use batch_core::prelude::*;

/// Fetches one day's file.
#[step]
fn fetch(transaction: &Transaction, day: u32, mirror: &str) -> batch_core::Result<PathBuf> {
    Ok(PathBuf::new())
}

#[step]
fn count_lines(file: &Path) -> u64 {
    0
}

#[step]
fn load(file: &Path) -> impl ChunkStep {
    read(Lines::from(file)).write(LinesWriter::to("copy.txt"))
}

/// Closes the month.
#[job]
fn close(month: u8) -> JobResult<u64> {
    count_lines(Path::new("month.csv"))
}

mod reports {
    #[batch_core::step]
    pub fn send_report(lines: u64) {}
}

fn main() {}
"#;

/// The file, with this line in the middle of a job's body.
fn with_line(line: &str) -> String {
    format!(
        "{STEPS}
#[job]
fn nightly(files: Vec<PathBuf>) -> JobResult {{
    let csv = fetch(1, \"near\")?;
    {line}
    Ok(())
}}
"
    )
}

/// A crate of its own that depends on batch-core. All share one build folder, which is kept.
fn users_crate(name: &str, source: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("users").join(name);
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n[profile.dev]\ndebug = false\n\
         [dependencies]\nbatch-core.path = {:?}\ntracing = '0.1'\n",
        root.join("batch-core")
    );
    std::fs::create_dir_all(folder.join("src")).unwrap();
    std::fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    std::fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    std::fs::write(folder.join("src/main.rs"), source).unwrap();
    folder
}

/// One test, since loading the crate is what takes the time.
#[test]
#[ignore = "needs rust-analyzer"]
fn the_editor_works_in_a_half_typed_body() {
    let folder = users_crate("edited", &with_line(""));
    let mut editor = Editor::open(&folder);
    let faults = [completes, describes, helps_with_arguments, finds_definitions, finds_no_fault]
        .map(|check| check(&mut editor));
    assert!(faults.iter().all(Vec::is_empty), "{}", faults.concat().join("\n"));
}

/// What is wrong with the answer to each line.
fn faults<T: std::fmt::Debug>(
    editor: &mut Editor,
    method: &str,
    cases: &[(&str, T)],
    is_right: impl Fn(&Value, &T) -> bool,
) -> Vec<String> {
    let fault = |(line, expected): &(&str, T)| {
        let answer = editor.ask(method, &with_line(line));
        (!is_right(&answer, expected)).then(|| {
            format!("{method} in `{line}`: expected {expected:?}, got {:.2000}", brief(&answer))
        })
    };
    cases.iter().filter_map(fault).collect()
}

/// Of a completion, only the labels.
fn brief(answer: &Value) -> String {
    let labels =
        |items: &Vec<Value>| Value::from_iter(items.iter().map(|item| item["label"].clone()));
    answer["items"].as_array().map_or(answer.clone(), labels).to_string()
}

fn completes(editor: &mut Editor) -> Vec<String> {
    let cases = [
        ("count_lines(&csv.▮)?;", "with_extension"),
        ("count_lines(&csv.▮)", "with_extension"),
        ("count_lines(&csv.▮);", "with_extension"),
        ("let lines = count_lines(&csv.with_▮);", "with_extension"),
        ("count_lines(&▮)", "csv"),
        ("count_lines(▮)?;", "csv"),
        ("fetch(1, &▮)?;", "csv"),
        ("fetch(1 + ▮, \"far\")?;", "csv"),
        ("let lines = ▮;", "count_lines"),
        ("if ▮ { load(&csv)?; }", "csv"),
        ("for file in ▮ {}", "files"),
        ("for file in fi▮ { load(&csv)?; }", "files"),
        ("match load(&csv) { ▮ }", "Err"),
        ("partition(▮)", "files"),
        ("partition(files, |file| ▮)", "file"),
        ("split((▮))", "load"),
        ("split((load(&csv), ▮))?;", "load"),
        ("▮", "load"),
        ("csv.▮", "exists"),
        ("count_▮", "count_lines"),
        ("count_▮(&csv)?;", "count_lines"),
        ("reports::▮", "send_report"),
        ("reports::se▮(1)?;", "send_report"),
        ("load(&csv)?.▮", "skipped"),
        ("let counts = load(&csv); counts.▮", "map_err"),
        ("close(1)?.▮", "to_le"),
        ("split((count_lines(&csv.▮)))", "with_extension"),
        ("split((load(&csv), count_lines(&csv.▮)))", "with_extension"),
        ("split((load(&csv), count_▮))?;", "count_lines"),
        ("let (counts, _) = split((load(&csv), close(1)))?; counts.▮", "skipped"),
        ("partition(files.▮)", "iter"),
        ("partition(files, |file| file.▮)", "with_extension"),
        ("partition(files, |file| load(&file.▮))", "with_extension"),
        ("partition(files, |file| load(&file.▮))?;", "with_extension"),
        ("for file in &files { load(&file.▮)?; }", "with_extension"),
        ("if let Err(failure) = load(&csv) { failure.▮ }", "message"),
        ("if let Ok(counts) = load(&csv) { counts.▮ }", "skipped"),
        ("while csv.▮ {}", "exists"),
        ("files.iter().map(|file| load(&file.▮));", "with_extension"),
        ("println!(\"{}\", count_lines(&csv.▮)?);", "with_extension"),
        ("return Ok(()); count_lines(&csv.▮)?;", "with_extension"),
    ];
    faults(editor, "completion", &cases, |answer, name| {
        let mut items = answer["items"].as_array().into_iter().flatten();
        // A deprecated item would be struck through.
        items.any(|item| {
            item["filterText"].as_str().map(|text| text.trim_end_matches("()")) == Some(name)
                && item["deprecated"] != true
                && item["tags"].is_null()
        })
    })
}

fn describes(editor: &mut Editor) -> Vec<String> {
    let fetch =
        ["fn fetch(transaction: &Transaction, day: u32, mirror: &str)", "Fetches one day's file."];
    let cases = [
        ("fe▮tch(2, \"far\")?;", fetch),
        ("fe▮tch(2)", fetch),
        ("split((fe▮tch(2, \"far\"), load(&csv)))?;", fetch),
        ("partition([2], |day| fe▮tch(*day, \"far\"))?;", fetch),
        ("cl▮ose(1)?;", ["fn close(month: u8", "Closes the month."]),
        ("reports::send_▮report(1)?;", ["pub fn send_report(lines: u64)", "reports"]),
        ("load(&cs▮v)?;", ["let csv: PathBuf", ""]),
    ];
    faults(editor, "hover", &cases, |answer, parts| {
        let text = answer["contents"]["value"].as_str().unwrap_or_default();
        parts.iter().all(|part| text.contains(part))
            && !text.contains("enum")
            && text.matches("fn ").count() <= 1
    })
}

fn helps_with_arguments(editor: &mut Editor) -> Vec<String> {
    let fetch = |active| ("fn fetch(day: u32, mirror: &str)", "Fetches one day's file.", active);
    let cases = [
        ("fetch(▮)?;", fetch(0)),
        ("fetch(2, ▮)", fetch(1)),
        ("split((load(&csv), fetch(2, ▮)))?;", fetch(1)),
        ("partition([2], |day| fetch(*day, ▮))", fetch(1)),
        ("close(▮)?;", ("fn close(month: u8)", "Closes the month.", 0)),
    ];
    faults(editor, "signatureHelp", &cases, |answer, (label, doc, active)| {
        let signature = &answer["signatures"][0];
        signature["label"].as_str().is_some_and(|own| own.starts_with(label))
            && signature["documentation"].to_string().contains(doc)
            && answer["activeParameter"] == *active
    })
}

fn finds_definitions(editor: &mut Editor) -> Vec<String> {
    let cases = [
        ("fe▮tch(2, \"far\")?;", "fn fetch("),
        ("lo▮ad(&csv)", "fn load("),
        ("cl▮ose(1)?;", "fn close("),
        ("reports::send_▮report(1)?;", "fn send_report("),
    ];
    faults(editor, "definition", &cases, |answer, function| {
        let line = STEPS.lines().position(|line| line.contains(function)).unwrap();
        matches!(answer.as_array().map(Vec::as_slice), Some([only]) if only["range"]["start"]["line"] == line)
    })
}

fn finds_no_fault(editor: &mut Editor) -> Vec<String> {
    let body = "for file in &files { if load(file).is_err() { continue; } else if close(1)? > 0 { return Ok(()); } } \
                split((reports::send_report(count_lines(&csv)?), close(2)))?; partition(&files, |file| load(file))?;▮";
    faults(editor, "diagnostic", &[(body, "no error")], |answer, _| {
        answer["items"]
            .as_array()
            .is_some_and(|items| items.iter().all(|item| item["severity"] != 1))
    })
}

/// Not among the other mistakes, since this attribute is not in their build.
#[test]
#[ignore = "builds a crate of its own"]
fn instrument_works_below_job_and_says_so_above_it() {
    let errors = |attributes: &str| {
        let job =
            "fn nightly(day: u32) -> JobResult<u64> { if day == 0 { return Ok(0); } close(1) }";
        let folder = users_crate("instrumented", &format!("{STEPS}\n{attributes}\n{job}"));
        let output = std::process::Command::new(env!("CARGO"))
            .args(["check", "--quiet", "--message-format=short"])
            .current_dir(&folder)
            .env("CARGO_TARGET_DIR", folder.with_file_name("target"))
            .output()
            .unwrap();
        let report = String::from_utf8(output.stderr).unwrap();
        let errors: Vec<_> =
            report.lines().filter(|line| line.contains(": error")).map(str::to_owned).collect();
        assert_eq!(output.status.success(), errors.is_empty(), "{report}");
        errors
    };
    for attribute in ["#[tracing::instrument]", "#[tracing::instrument(ret, err)]"] {
        assert_eq!(errors(&format!("#[job] {attribute}")), [""; 0]);
        let above = errors(&format!("{attribute} #[job]"));
        assert!(matches!(&above[..], [only] if only.ends_with("Put `#[job]` first")), "{above:?}");
    }
}
