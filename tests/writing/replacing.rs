//! What an output may replace, and what the job's own steps may do to its files.

use std::fs;

use batch_core::prelude::*;
use batch_core::testing::{Point, Test};

use crate::support::{names, text};

#[processor(pure)]
fn shout(line: String) -> String {
    line.to_uppercase()
}

#[step(chunk = 1)]
fn copy(input: &Path, output: &Path, how: &str) -> impl ChunkStep {
    let writer = LinesWriter::to(output);
    read(Lines::from(input)).process(shout::with()).write(match how {
        "in place" => writer.in_place(),
        "append" => writer.append(),
        "numbered" => writer.roll_over(1),
        "per item" => writer.file_per_item(|line: &String| line.to_lowercase()),
        _ => writer,
    })
}

#[job]
fn convert(input: PathBuf, output: PathBuf, how: String) -> JobResult {
    copy(&input, &output, &how)?;
    Ok(())
}

#[step]
fn count(file: &Path, context: &Context<'_>) -> batch_core::Result<usize> {
    Ok(context.items(Lines::from(file))?.count())
}

#[step]
fn finish() {}

#[test]
fn an_output_replaces_its_own_input_only_when_told() {
    let mut test = Test::new();
    let input = test.file("in/a-00002", "b\na-00002\n");
    std::os::unix::fs::symlink("in/a-00002", test.path("link")).unwrap();
    for (output, how) in [
        ("in/a-00002", ""),
        ("link", ""),
        ("in/a-00002", "append"),
        ("in/a", "numbered"),
        ("in", "per item"),
    ] {
        let error = test.run(convert::with(input.clone(), test.path(output), how.into())).failed();
        assert!(error.contains("`.in_place()`"), "{error}");
        assert_eq!(text(&input), "b\na-00002\n");
    }
    let call = convert::with(input.clone(), input.clone(), "in place".into());
    test.run(call.clone()).completed();
    assert_eq!(text(&input), "B\nA-00002\n");
    assert_eq!(test.try_run(call).unwrap_err().kind(), batch_core::ErrorKind::AlreadyComplete);
}

#[test]
fn a_round_does_not_replace_what_an_earlier_round_wrote() {
    #[job]
    fn each(inputs: Vec<PathBuf>, output: PathBuf, how: String, reads: bool) -> JobResult {
        for input in &inputs {
            copy(input, &output, &how)?;
            if reads {
                count(&output)?;
            }
        }
        Ok(())
    }

    let run = |how: &str, reads| {
        let mut test = Test::new();
        let inputs = vec![test.file("a", "a\n"), test.file("b", "b\n")];
        let outcome = test.run(each::with(inputs, test.path("out"), how.into(), reads));
        (outcome.execution.error.unwrap_or_default(), text(test.path("out")))
    };
    let (error, written) = run("", false);
    assert!(error.contains("in another round") && written == "A\n", "{error}");
    assert_eq!(run("append", false), (String::new(), "A\nB\n".into()));
    assert_eq!(run("", true), (String::new(), "B\n".into()));
}

#[test]
fn rolling_over_removes_only_what_the_job_wrote() {
    let mut test = Test::new();
    let output = test.path("out/part");
    let (long, short) = (test.file("long", "a\nb\nc\nd\n"), test.file("short", "e\n"));
    test.run(convert::with(long, output.clone(), "numbered".into())).completed();
    test.file("out/part-00003", "edited by hand");
    test.file("out/part-00005", "somebody else's");
    let outcome = test.run(convert::with(short, output, "numbered".into()));
    assert_eq!(names(test.path("out")), ["part-00001", "part-00003", "part-00005"]);
    assert_eq!(outcome.execution.warnings.len(), 2, "{:?}", outcome.execution);
}

#[test]
fn a_step_that_only_writes_files_starts_over_when_its_output_is_lost() {
    let mut test = Test::new();
    let call = convert::with(test.file("in", "a\nb\nc\n"), test.path("out/a"), String::new());
    test.fail::<copy>(Point::Item(3));
    assert_eq!(test.run(call.clone()).counts.written, 2);
    fs::remove_dir_all(test.path("out")).unwrap();
    assert_eq!(test.run(call).completed(), ());
    assert_eq!(
        (names(test.path("out")), text(test.path("out/a"))),
        (vec!["a".into()], "A\nB\nC\n".into())
    );
}

#[test]
fn a_step_that_also_writes_rows_does_not_start_over() {
    #[step(chunk = 1)]
    fn both(input: &Path, output: &Path) -> impl ChunkStep {
        read(Lines::from(input))
            .write((LinesWriter::to(output), SqlWriter::new("INSERT INTO lines VALUES ($1)")))
    }

    let mut test = Test::new();
    test.execute("CREATE TABLE lines (line TEXT)");
    let call = both::with(&test.file("in", "a\nb\nc\n"), &test.path("out/a"));
    test.fail::<both>(Point::Item(3));
    test.run(call.clone()).failed();
    fs::remove_dir_all(test.path("out")).unwrap();
    assert!(test.run(call).failed().contains("was deleted"));
    assert_eq!(test.query::<String>("SELECT line FROM lines"), ["a", "b"]);
}

/// Writes the file with `std::fs`, as a download would.
#[step]
fn fetch(source: &Path, file: &Path) -> std::io::Result<()> {
    fs::write(file, fs::read(source)?)
}

#[test]
fn a_rerun_that_rewrites_what_a_finished_step_has_read_is_noticed() {
    #[job]
    fn total(source: PathBuf, file: PathBuf, by_writer: bool) -> JobResult<usize> {
        if by_writer {
            copy(&source, &file, "")?;
        } else {
            fetch(&source, &file)?;
        }
        let lines = count(&file)?;
        Ok(lines)
    }

    for (by_writer, step) in [(true, "copy"), (false, "fetch")] {
        let mut test = Test::new();
        let call = total::with(test.file("source", "a\n"), test.path("file"), by_writer);
        assert_eq!(test.run(call.clone()).completed(), 1);
        test.file("source", "a\nb\n");
        let error = test.run(Launch::restart(1).rerun(step)).failed();
        assert!(error.contains("file has other content than when step `count` read it"), "{error}");
        assert!(test.run(call).failed().contains(r#".rerun("count")"#));
        assert_eq!(test.run(Launch::restart(3).rerun("count")).completed(), 2);
    }
}

#[test]
fn rounds_may_fetch_into_one_file() {
    #[job]
    fn each(sources: Vec<PathBuf>, file: PathBuf, output: PathBuf) -> JobResult {
        for source in &sources {
            fetch(source, &file)?;
            copy(&file, &output, "append")?;
        }
        finish()?;
        delete_files(&[file])?;
        Ok(())
    }

    let mut test = Test::new();
    let sources = vec![test.file("a", "a\n"), test.file("b", "bb\n")];
    let call = each::with(sources, test.path("file"), test.path("out"));
    test.stub_failure::<finish>("not yet");
    assert!(test.run(call.clone()).failed().contains("not yet"));
    test.run(call).completed();
    assert_eq!(
        (names(test.path("")), text(test.path("out"))),
        (["a", "b", "out"].map(String::from).into(), "A\nBB\n".into())
    );
}

#[test]
fn two_steps_do_not_read_two_versions() {
    #[job]
    fn checked(input: PathBuf, output: PathBuf) -> JobResult {
        count(&input)?;
        finish()?;
        copy(&input, &output, "")?;
        Ok(())
    }

    let test = Test::new();
    let (input, output) = (test.file("in", "a\n"), test.path("out"));
    let delivered = input.clone();
    let mut test = test.listener(move |event: &Event<'_>| {
        if matches!(event, Event::StepStarted { step: "finish", .. }) {
            fs::write(&delivered, "a\nb\n").unwrap();
        }
    });
    assert!(test.run(checked::with(input, output.clone())).failed().contains("other content"));
    assert!(!output.exists());
}

#[test]
fn an_output_is_followed_where_the_job_moves_it() {
    #[job]
    fn send(input: PathBuf, output: PathBuf, outbox: PathBuf) -> JobResult {
        copy(&input, &output, "")?;
        move_file(&output, &outbox)?;
        finish()?;
        Ok(())
    }

    let mut test = Test::new();
    let call = send::with(test.file("in", "a\n"), test.path("out"), test.path("outbox"));
    test.stub_failure::<finish>("not yet");
    test.run(call.clone()).failed();
    fs::rename(test.path("outbox"), test.path("elsewhere")).unwrap();
    assert!(test.run(call.clone()).failed().contains("outbox/out is gone"));
    fs::rename(test.path("elsewhere"), test.path("outbox")).unwrap();
    test.run(call).completed();
}
