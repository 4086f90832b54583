use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FixedLayout)]
pub struct Row {
    #[fixed(at = 1..=3)]
    pub id: u32,
    #[fixed(at = 4..=15)]
    pub text: String,
}

impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.id, self.text)
    }
}

/// Numbered from 1.
pub fn rows(texts: impl IntoIterator<Item: ToString>) -> Vec<Row> {
    (1..).zip(texts).map(|(id, text)| Row { id, text: text.to_string() }).collect()
}

/// Runs a step that gives the items to the writer in chunks of two, and skips those it refuses.
macro_rules! write_all {
    ($test:ident, $items:expr, $item:ty, $name:expr, |$path:ident| $writer:expr) => {{
        #[reader]
        fn nothing() -> impl Iterator<Item = $item> {
            std::iter::empty()
        }

        #[step(chunk = 2)]
        fn save($path: &Path) -> impl ChunkStep {
            read(nothing::with()).write($writer).skip(1000, when!(_))
        }

        $test.read_from::<save>($items);
        let path = $test.path($name);
        $test.run(save::with(&path))
    }};
}

/// What the reader gives for a file in the test's folder.
macro_rules! read_all {
    ($test:ident, $item:ty, $name:expr, |$path:ident| $reader:expr) => {{
        #[writer]
        fn nowhere(_items: &[$item]) {}

        #[step]
        fn load($path: &Path) -> impl ChunkStep {
            read($reader).write(nowhere::with())
        }

        let (items, path) = ($test.collect::<load, $item>(), $test.path($name));
        $test.run(load::with(&path)).completed();
        items.items()
    }};
}

pub fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// Everything under `folder`, hidden or not, by relative path. An empty folder ends in `/`.
pub fn files(folder: impl AsRef<Path>) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let mut inside = files(entry.path());
            if inside.is_empty() {
                inside.insert(String::new(), Vec::new());
            }
            found.extend(inside.into_iter().map(|(rest, bytes)| (format!("{name}/{rest}"), bytes)));
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}

pub fn names(folder: impl AsRef<Path>) -> Vec<String> {
    files(folder).into_keys().collect()
}

/// The errors of the skipped records, a line each.
pub fn refusals(skips: &[SkippedRecord]) -> String {
    skips.iter().map(|skip| format!("{}\n", skip.error)).collect()
}

/// Is set in a process that `this_test_again` has started.
pub const AGAIN: &str = "BATCH_TEST_CHILD";

/// Runs the current test in a process of its own, after some shell commands.
pub fn this_test_again(prelude: &str) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{prelude} exec \"$0\" \"$@\"")).env(AGAIN, "1");
    command.arg(std::env::current_exe().unwrap()).args(["--exact", "--nocapture"]);
    command.arg(std::thread::current().name().unwrap());
    command
}
