//! Checks that a store keeps the promises of [`Storage`].

use std::path::Path;

use super::Test;
use super::test::expect;
use crate::files::Cursor;
use crate::storage::{Caller, FileVersion, Location, Metadata, StagedFile, Staging, Storage};
use crate::{ErrorKind, RecordError, Result};

const STAGED: &str = "files/a";

type Change = fn(&mut dyn Staging, &mut dyn StagedFile) -> Result<()>;

/// What an owner does after its last checkpoint. It is cut off before each in turn.
const UNCOMMITTED: [Change; 6] = [
    |_, file| file.append(b"uncommitted"),
    |_, file| file.sync(),
    |staging, _| staging.create("files/b/c")?.sync(),
    |staging, _| staging.sync(),
    |_, file| file.truncate(6),
    |_, file| file.sync(),
];

impl Test {
    /// Panics with the broken promise unless the store of this folder, which must be empty, holds up
    /// against owners that die or wake late, and against files that change under its hands.
    ///
    /// It cannot kill a process within one call of the store. Test that with a real job.
    ///
    /// ```
    /// let test = batch_core::testing::Test::new();
    /// test.check_storage(test.path("empty"));
    /// ```
    #[track_caller]
    pub fn check_storage(&self, folder: impl AsRef<Path>) {
        let folder = Location::new(folder);
        let storage = &*expect(self.app.setup.services.plugins.storages.find(&folder));
        let kit = |name: &str| Kit { storage, folder: folder.join(name) };
        expect(kit("versions").check_versions());
        expect(kit("removal").check_removal());
        for done in 0..=UNCOMMITTED.len() {
            expect(kit(&format!("died-{done}")).check_takeover(done, false));
            expect(kit(&format!("woke-{done}")).check_takeover(done, true));
        }
    }
}

struct Kit<'a> {
    storage: &'a dyn Storage,
    folder: Location,
}

fn caller(epoch: u64) -> Caller {
    Caller { step_id: 1 << 32, epoch, stop: Default::default() }
}

impl Kit<'_> {
    fn check_versions(&self) -> Result<()> {
        let file = self.folder.join("a");
        assert_eq!(
            (self.version(&file)?, self.content(&file)?),
            (None, None),
            "a missing file is none"
        );
        let first = self.put(&file, "0123456789", None)?.expect("a free name can be published to");
        assert_eq!(
            self.version(&file)?.as_ref(),
            Some(&first),
            "`publish` gives the file's version"
        );
        self.put(&self.folder.join("b/c"), "", None)?;
        let listed = [("a".into(), Metadata::File(first.clone())), ("b".into(), Metadata::Folder)];
        let mut found = self.storage.list(&self.folder, "")?;
        found.sort_by(|one, other| one.0.cmp(&other.0));
        assert_eq!(found, listed, "a folder lists its files and folders, with their versions");
        assert!(self.storage.list(&self.folder, "b")?.contains(&listed[1]), "a prefix matches");
        assert_eq!(self.storage.list(&self.folder.join("c"), "")?, [], "a missing folder is empty");

        let mut open = self.storage.open(&file)?.expect("a published file opens");
        assert_eq!(open.version()?, first, "an open file has the version that is listed");
        for (offset, rest) in [(7, "789"), (0, "0123456789"), (10, ""), (11, "")] {
            let mut cursor = Cursor::new(&mut *open);
            cursor.position = offset;
            assert_eq!(std::io::read_to_string(cursor)?, rest, "a file reads from any offset");
        }
        assert_eq!(self.put(&file, "x", None)?, None, "an unexpected file is not replaced");
        let second =
            self.put(&file, "abcdefghij", Some(&first))?.expect("a version can be replaced");
        assert!(!second.has_tag_of(&first), "other content has another tag");
        assert_eq!(self.put(&file, "x", Some(&first))?, None, "another version is not replaced");
        assert_eq!(
            self.content(&file)?.as_deref(),
            Some("abcdefghij"),
            "a refusal changes nothing"
        );
        let mut byte = [0];
        let is_noticed = match open.read_at(0, &mut byte) {
            Ok(_) => byte == *b"0" || !open.version()?.has_tag_of(&first),
            Err(error) => error.kind() == ErrorKind::Changed,
        };
        assert!(is_noticed, "an open file gives no byte of another version unnoticed");
        Ok(())
    }

    fn check_removal(&self) -> Result<()> {
        let [file, taken, free] = ["a", "b", "c/d"].map(|name| self.folder.join(name));
        let (storage, caller) = (self.storage, &caller(1));
        self.put(&taken, "taken", None)?;
        let read = self.put(&file, "old", None)?.unwrap_or_default();
        let new = self.put(&file, "new", Some(&read))?.unwrap_or_default();
        let is_kept = storage.delete(&[(&file, &read)], caller)? != [None];
        assert!(is_kept && self.content(&file)?.is_some(), "only the given version is deleted");
        assert!(!storage.rename(&file, &read, &free, caller)?, "only the given version is moved");
        assert!(!storage.rename(&file, &new, &taken, caller)?, "a move replaces nothing");
        let is_moved = storage.rename(&file, &new, &free, caller)?;
        let (here, gone) = if is_moved { (&free, &file) } else { (&file, &free) };
        let found = (self.content(here)?, self.content(gone)?, self.content(&taken)?);
        assert_eq!(
            found,
            (Some("new".into()), None, Some("taken".into())),
            "a move is whole or not at all"
        );
        let version = self.version(here)?.unwrap_or_default();
        assert_eq!(
            self.put(gone, "x", Some(&new))?,
            None,
            "a version that is gone is not replaced"
        );
        for _ in 0..2 {
            let reasons = storage.delete(&[(here, &version)], caller)?;
            assert_eq!(
                (reasons, self.version(here)?),
                (vec![None], None),
                "a deletion can be repeated"
            );
        }
        Ok(())
    }

    fn check_takeover(&self, done: usize, wakes: bool) -> Result<()> {
        let target = self.folder.join("out");
        let mut old = self.stage(1)?;
        old.clear()?;
        let mut old_file = old.create(STAGED)?;
        old_file.append(b"one,").and_then(|()| old_file.sync()).and_then(|()| old.sync())?;
        UNCOMMITTED[..done].iter().try_for_each(|act| act(&mut *old, &mut *old_file))?;
        let old = Some((old_file, old)).filter(|_| wakes);

        let mut new = self.stage(3)?;
        let mut file = new.resume(STAGED, 4)?.expect("a synced file outlives its owner");
        file.truncate(4).and_then(|()| file.append(b"two,undone"))?;
        new.retain("files", &|name| name == STAGED)?;
        assert!(new.open("files/b/c")?.is_none(), "`retain` removes the other files");
        new.create("files/b").map(drop).and_then(|()| new.remove("files/b"))?;
        let again = new.create(STAGED).err();
        let is_refused =
            matches!(again.as_ref().and_then(|it| it.record()), Some(RecordError::Duplicate(_)));
        assert!(is_refused, "a name that is taken is a duplicate");
        drop(file);
        let mut file = new.resume(STAGED, 8)?.expect("a file that is dropped is not lost");
        file.truncate(8).and_then(|()| file.append(b"three")).and_then(|()| file.sync())?;
        drop(file);

        if let Some((mut file, mut old)) = old {
            assert!(
                old.is_taken_over() && !new.is_taken_over(),
                "an owner can tell that it is replaced"
            );
            // Each may fail, or do nothing.
            let _ = (file.truncate(1), file.append(b"stale"), file.sync());
            let _ = (old.publish(STAGED, &target, None), old.remove(STAGED));
            let _ = (old.retain("files", &|_| false), old.clear(), old.discard());
            let late = self.stage(2).err().map(|error| error.kind());
            assert_eq!(late, Some(ErrorKind::Replaced), "an earlier epoch cannot take over");
        }
        assert_eq!(self.version(&target)?, None, "output is absent until its owner publishes it");
        new.publish(STAGED, &target, None)?;
        // The process dies here, and the next one publishes again.
        drop(new);
        let mut last = self.stage(4)?;
        assert!(last.open(STAGED)?.is_none(), "a file that is published is no longer staged");
        let _ = last.publish(STAGED, &target, self.version(&target)?.as_ref());
        // It dies too, and its instance is given up.
        last.create("left")?.sync()?;
        drop(last);
        self.stage(u64::MAX)?.discard()?;
        let content = self.content(&target)?;
        assert_eq!(
            content.as_deref(),
            Some("one,two,three"),
            "output has just what was not cut back"
        );
        assert_eq!(
            self.storage.list(&self.folder, "")?.len(),
            1,
            "`discard` leaves nothing behind"
        );
        Ok(())
    }

    fn stage(&self, epoch: u64) -> Result<Box<dyn Staging>> {
        self.storage.stage(&self.folder.join(caller(epoch).hidden_name("out")), &caller(epoch))
    }

    fn put(
        &self,
        to: &Location,
        content: &str,
        replaces: Option<&FileVersion>,
    ) -> Result<Option<FileVersion>> {
        let mut staging = self.stage(1)?;
        let began = staging.clear()?;
        let mut file = staging.create(STAGED)?;
        file.append(content.as_bytes()).and_then(|()| file.sync())?;
        let version = staging.publish(STAGED, to, replaces)?;
        let is_dated = version.iter().all(|it| it.touched >= Some(began));
        assert!(is_dated, "`clear` and the versions go by one clock");
        staging.discard().map(|()| version)
    }

    fn version(&self, file: &Location) -> Result<Option<FileVersion>> {
        let Some(Metadata::File(version)) = self.storage.metadata(file)? else { return Ok(None) };
        Ok(Some(version))
    }

    fn content(&self, file: &Location) -> Result<Option<String>> {
        let read = |file| std::io::read_to_string(Cursor::new(file));
        Ok(self.storage.open(file)?.map(read).transpose()?)
    }
}
