//! Drives the writers call by call, to reach the moments between calls that a whole step hides.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::formats::Format;
use super::{CsvWriter, LinesWriter, Output, OutputCheckpoint};
use crate::database::Database;
use crate::format::Encoder;
use crate::item::{Scope, Writer};
use crate::{ErrorKind, Result};

/// One owner of a step.
struct Owner<F, T> {
    writer: Output<'static, F, T>,
    scope: Scope,
}

type Stored = Option<String>;

impl<F: Format + Encoder<T>, T> Owner<F, T> {
    fn open(writer: Output<'static, F, T>, epoch: u64, from: &Stored) -> Result<Self> {
        Self::of_step(writer, 1, epoch, from)
    }

    fn of_step(
        mut writer: Output<'static, F, T>,
        step_id: u128,
        epoch: u64,
        from: &Stored,
    ) -> Result<Self> {
        let scope =
            Scope { step_id: step_id << 32, epoch, ..Scope::detached(Database::in_memory()) };
        let from: Option<OutputCheckpoint> =
            from.as_ref().map(|from| serde_json::from_str(from).unwrap());
        writer.open(from, &scope.context(None))?;
        Ok(Self { writer, scope })
    }

    fn write(&mut self, items: &[T]) -> Result<()> {
        self.writer.write(items, &self.scope.context(None)).map_err(|fault| fault.into_error())
    }

    fn checkpoint(&mut self) -> Stored {
        Some(serde_json::to_string(&self.writer.checkpoint().unwrap()).unwrap())
    }

    fn finish(&mut self) -> Stored {
        self.writer.finish(&self.scope.context(None)).unwrap();
        self.checkpoint()
    }

    fn complete(mut self, items: &[T]) {
        self.write(items).unwrap();
        self.finish();
        self.writer.publish().unwrap();
    }
}

/// Every file under `folder`, hidden ones too.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let all = glob::glob(folder.join("**/*").to_str().unwrap()).unwrap().map(Result::unwrap);
    let read = |path: PathBuf| {
        (path.strip_prefix(folder).unwrap().into(), fs::read(&path).unwrap_or_default())
    };
    all.map(read).collect()
}

/// Tests delete what this gives, so the pattern must not be `.*`, which also matches `..`.
fn hidden(folder: &Path, name: &str) -> PathBuf {
    let pattern = folder.join(".*.batch-tmp-*/*").join(name);
    glob::glob(pattern.to_str().unwrap()).unwrap().next().unwrap().unwrap()
}

#[test]
fn a_frozen_owner_that_wakes_can_neither_damage_nor_publish() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.txt");
    let open = |epoch, from: &Stored| Owner::open(LinesWriter::to(&path), epoch, from);
    let mut frozen = open(1, &None).unwrap();
    frozen.write(&["one"]).unwrap();
    let stored = frozen.checkpoint();

    let mut heir = open(3, &stored).unwrap();
    heir.write(&["two"]).unwrap();
    heir.checkpoint();
    frozen.write(&["stale", "lines"]).unwrap();
    let finished = frozen.writer.finish(&frozen.scope.context(None));
    assert_eq!(finished.unwrap_err().kind(), ErrorKind::Replaced);
    assert_eq!(frozen.writer.publish().unwrap_err().kind(), ErrorKind::Replaced);
    assert!(!path.exists());
    for from in [&None, &stored] {
        assert_eq!(open(2, from).err().unwrap().kind(), ErrorKind::Replaced);
    }

    heir.complete(&["three"]);
    assert_eq!(files(folder.path()), [("out.txt".into(), b"one\ntwo\nthree\n".into())].into());
}

#[test]
fn partial_output_that_was_tampered_with_is_refused() {
    type Tamper = fn(&Path) -> std::io::Result<()>;
    let harms: [(Tamper, &str); 4] = [
        (|path| fs::write(path, "a"), "shortened"),
        (|path| fs::write(path, "b\n"), "changed"),
        (|path| fs::remove_file(path), "deleted"),
        (|path| fs::remove_dir_all(path.ancestors().nth(3).unwrap()), "deleted"),
    ];
    for (tamper, word) in harms {
        for (name, finished) in [
            ("files/out-00002.txt", false),
            ("files/out-00002.txt", true),
            ("files/out-00001.txt", false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let open = |epoch, from: &Stored| {
                Owner::open(
                    LinesWriter::to(folder.path().join("out.txt")).roll_over(2),
                    epoch,
                    from,
                )
            };
            let mut first = open(1, &None).unwrap();
            first.write(&["", "", "a"]).unwrap();
            let stored = if finished { first.finish() } else { first.checkpoint() };
            drop(first);
            tamper(&hidden(folder.path(), name)).unwrap();
            let error = open(2, &stored).err().unwrap();
            assert!(
                error.kind() == ErrorKind::Changed && error.to_string().contains(word),
                "{error}"
            );
        }
    }
}

#[test]
fn an_old_file_of_the_same_length_does_not_pass_for_output_deleted_while_running() {
    for deleted in ["files/out", ""] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "old\n").unwrap();
        let mut owner = Owner::open(LinesWriter::to(&path), 1, &None).unwrap();
        owner.write(&["new"]).unwrap();
        owner.finish();
        let victim = hidden(folder.path(), deleted);
        fs::remove_file(&victim).or_else(|_| fs::remove_dir_all(&victim)).unwrap();
        assert_eq!(owner.writer.publish().unwrap_err().kind(), ErrorKind::Changed);
    }
}

#[test]
fn publishing_goes_on_from_where_a_crash_left_it() {
    let folder = tempfile::tempdir().unwrap();
    let open = |epoch, from: &Stored| {
        Owner::open(LinesWriter::to(folder.path().join("out")).roll_over(1), epoch, from).unwrap()
    };
    let mut first = open(1, &None);
    first.write(&["a", "b"]).unwrap();
    let stored = first.finish();
    drop(first);
    fs::rename(hidden(folder.path(), "files/out-00001"), folder.path().join("out-00001")).unwrap();
    open(2, &stored).writer.publish().unwrap();
    let expected = [("out-00001".into(), b"a\n".into()), ("out-00002".into(), b"b\n".into())];
    assert_eq!(files(folder.path()), expected.into());
}

#[test]
fn of_two_steps_with_one_path_the_later_replaces_but_never_undoes_an_append() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.txt");
    let [mut one, mut two] =
        [1, 2].map(|step| Owner::of_step(LinesWriter::to(&path), step, 1, &None).unwrap());
    one.write(&["one"]).unwrap();
    two.write(&["two"]).unwrap();
    one.complete(&["1"]);
    two.complete(&["2"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), "two\n2\n");

    let [mut one, two] =
        [3, 4].map(|step| Owner::of_step(LinesWriter::to(&path).append(), step, 1, &None).unwrap());
    one.write(&["3"]).unwrap();
    two.complete(&["4"]);
    one.finish();
    assert_eq!(one.writer.publish().unwrap_err().kind(), ErrorKind::Changed);
    assert_eq!(fs::read_to_string(&path).unwrap(), "two\n2\n4\n");
}

#[test]
fn the_checkpoint_does_not_grow_with_the_number_of_files() {
    let folder = tempfile::tempdir().unwrap();
    let writer = CsvWriter::to(folder.path()).file_per_item(|id: &u32| format!("{id}.csv"));
    let mut owner = Owner::open(writer, 1, &None).unwrap();
    owner.write(&[0]).unwrap();
    let small = owner.checkpoint().unwrap().len();
    owner.write(&(1..200).collect::<Vec<_>>()).unwrap();
    assert!(owner.checkpoint().unwrap().len() < small + 16);
}
