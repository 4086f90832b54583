//! Partitions and splits that aim at one file.

use std::fs;

use batch_core::prelude::*;
use batch_core::testing::Test;

use crate::support::{names, text};

#[reader]
fn just(number: u32) -> impl Iterator<Item = u32> {
    std::iter::once(number)
}

#[step]
fn save(number: u32, path: &Path, shape: &str) -> impl ChunkStep {
    let writer = LinesWriter::to(path);
    read(just::with(number)).write(match shape {
        "numbered" => writer.roll_over(1),
        "per item" => writer.file_per_item(|_: &u32| "same.txt".to_owned()),
        _ => writer,
    })
}

#[job]
fn in_partitions(path: PathBuf, shape: String) -> JobResult {
    partition([1, 2], |number| save(*number, &path, &shape))?;
    Ok(())
}

#[test]
fn a_partition_never_replaces_the_output_of_another() {
    for (shape, name) in
        [("single", "out"), ("numbered", "out-00001"), ("per item", "out/same.txt")]
    {
        let mut test = Test::new();
        let file = test.file(name, "from yesterday");
        let call = in_partitions::with(test.path("out"), shape.into());
        for _ in 0..2 {
            let error = test.run(call.clone()).failed();
            assert!(error.contains(&format!("{name} was written by another branch")), "{error}");
        }
        let first = text(&file);
        fs::remove_file(&file).unwrap();
        test.run(call).completed();
        let mut both = [first, text(&file)];
        both.sort();
        assert_eq!(both, ["1\n", "2\n"]);
        assert_eq!(names(test.path("")), [name]);
    }
}

#[test]
fn only_steps_beside_each_other_are_refused() {
    #[job]
    fn twice(path: PathBuf) -> JobResult {
        save(1, &path, "single")?;
        save(2, &path, "single")?;
        Ok(())
    }

    #[job]
    fn apart(one: PathBuf, other: PathBuf, number: u32) -> JobResult {
        split((twice(one.clone()), save(number, &other, "single")))?;
        Ok(())
    }

    let mut test = Test::new();
    let (a, b) = (test.path("a"), test.path("b"));
    test.run(apart::with(a.clone(), b.clone(), 3)).completed();
    test.run(apart::with(b.clone(), a.clone(), 4)).completed();
    assert_eq!([text(&a), text(&b)], ["4\n", "2\n"]);
    assert!(test.run(apart::with(a.clone(), a, 5)).failed().contains("another branch"));
}
