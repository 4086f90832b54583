//! What lies under every format: files that grow out of sight, can be cut back to a savepoint or a
//! checkpoint, and take their real names when the step has committed its last.
//!
//! Their workspace holds `files/`, `spools/` with what is not compressed or assembled yet, and `manifest`.

mod destination;
mod draft;
mod manifest;
mod partial;
mod publish;

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use self::destination::check_name;
pub use self::destination::{Destination, OutputMode};
use self::draft::{Assemble, Draft, DraftPosition, SPOOLS};
use self::manifest::{MANIFEST, WholeFile};
pub use self::partial::PartialFile;
use crate::connectors::workspace::Workspace;
use crate::files::{Checksum, Stamp, StepFiles};
use crate::format::compression::Compression;
use crate::item::{Context, Fault};
use crate::{Error, ErrorKind, RecordError, Result};

/// The folder of the workspace that holds the output, under its real names.
const FILES: &str = "files";
/// How many whole files stay open to be synced together.
const SYNC_TOGETHER: usize = 32;

/// How far a [`StagedOutput`] has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutputPosition {
    /// How many files are whole.
    files: u64,
    manifest: Checksum,
    #[serde(skip_serializing_if = "Option::is_none")]
    last: Option<WholeFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    draft: Option<(String, DraftPosition)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    appended_to: Option<Stamp>,
    /// When the output was begun, by its store's clock. Release 0.1.0 did not store it.
    #[serde(skip_serializing_if = "Option::is_none")]
    began: Option<i64>,
    finished: bool,
}

impl OutputPosition {
    /// Whether a restart from here starts afresh.
    fn is_blank(&self) -> bool {
        self.files == 0 && self.draft.is_none() && !self.finished
    }
}

pub struct StagedOutput {
    pub destination: Destination,
    workspace: Workspace,
    files: Arc<StepFiles>,
    in_place: bool,
    /// Whether a checkpoint, committed or not, refers to anything in the workspace.
    is_needed: bool,
    /// Its extents are as of the last call of `position`.
    position: OutputPosition,
    /// Closed once the output is finished and synced.
    manifest: Option<PartialFile>,
    draft: Option<Draft>,
    /// The names of the files started since the last checkpoint, which a rollback may remove.
    started: Vec<String>,
    unsynced_files: Vec<PartialFile>,
    has_old_spools: bool,
}

impl StagedOutput {
    pub fn open(
        destination: Destination,
        in_place: bool,
        from: Option<OutputPosition>,
        context: &Context<'_>,
    ) -> Result<Self> {
        let workspace = destination.claim_workspace(context)?;
        let position = from.unwrap_or_default();
        let mut store = Self {
            destination,
            workspace,
            files: context.scope.files.clone(),
            in_place,
            is_needed: !position.is_blank(),
            position,
            manifest: None,
            draft: None,
            started: Vec::new(),
            unsynced_files: Vec::new(),
            has_old_spools: false,
        };
        if store.destination.mode != OutputMode::PerItem {
            store.refuse_input(&store.destination.name(0))?;
        }
        let Err(error) = store.resume() else { return Ok(store) };
        let error = store.explain(error);
        // A finished file that is missing may have been published, and taken away by its consumer.
        if error.kind() == ErrorKind::Changed && !store.position.finished {
            store.files.lose_output();
        }
        Err(error)
    }

    fn resume(&mut self) -> Result<()> {
        if self.position.finished {
            return self.verify_finished();
        }
        if self.is_empty() {
            self.position.began = Some(self.workspace.staging.clear()?);
            self.manifest = Some(PartialFile::create(MANIFEST, &mut self.workspace)?);
            return Ok(());
        }
        self.resume_draft()?;
        self.manifest =
            Some(PartialFile::resume(MANIFEST, self.position.manifest, &mut self.workspace)?);
        // Stands for a name, in less memory.
        let key = |name: &str| xxh3_128(name.as_bytes());
        let mut committed: HashSet<_> =
            self.position.draft.iter().map(|(name, _)| key(&staged_name(name))).collect();
        for entry in manifest::entries(&self.workspace, self.position.manifest)? {
            let WholeFile { name, checksum } = entry?;
            self.verify_staged(&staged_name(&name), checksum, checksum)?;
            committed.insert(key(&staged_name(&name)));
        }
        self.workspace.staging.retain(FILES, &|name| committed.contains(&key(name)))
    }

    fn resume_draft(&mut self) -> Result<()> {
        if let Some((name, position)) = &self.position.draft {
            self.draft = Some(Draft::resume(
                &staged_name(name),
                self.position.files,
                *position,
                &mut self.workspace,
            )?);
        }
        Ok(())
    }

    /// Whether no file has been started.
    pub fn is_empty(&self) -> bool {
        self.position.files == 0 && self.position.draft.is_none()
    }

    pub fn next_name(&self) -> String {
        self.destination.name(self.position.files)
    }

    /// The text of the file that is being written.
    #[inline]
    pub fn text(&mut self) -> Option<&mut PartialFile> {
        self.draft.as_mut().map(Draft::text)
    }

    /// The text of the file to append to, if there is one. Publishing checks that it stays the same.
    pub fn existing_text(&mut self) -> Result<Option<impl Read + use<>>> {
        let existing = self.destination.existing()?;
        self.position.appended_to = existing.as_ref().map(Stamp::of);
        let Some(found) = existing else { return Ok(None) };
        let compression = Compression::of(self.next_name().as_ref())?;
        Ok(Some(compression.decompress(found.file.open()?)?))
    }

    /// Starts the next file, and gives its text. After a record's fault nothing has changed.
    pub fn start_file(
        &mut self,
        name: String,
        is_assembled: bool,
    ) -> Result<&mut PartialFile, Fault<RecordError>> {
        let from_data = self.destination.mode == OutputMode::PerItem;
        if from_data {
            check_name(&name)?;
        }
        let file =
            PartialFile::create(&staged_name(&name), &mut self.workspace).map_err(|error| {
                Fault::Record(match error.record().filter(|_| from_data) {
                    Some(RecordError::Duplicate(_)) => RecordError::Duplicate(format!(
                        "an earlier item has taken the name {name:?}"
                    )),
                    Some(why) => {
                        RecordError::Refused(format!("{name:?} cannot name a file: {why}"))
                    }
                    None => return Fault::Fatal(error.without_record()),
                })
            })?;
        let draft = Draft::start(file, is_assembled, self.position.files, &mut self.workspace)?;
        self.has_old_spools |= draft.spool(self.position.files).is_some();
        self.started.push(name.clone());
        self.position.draft = Some((name, DraftPosition::default()));
        Ok(self.draft.insert(draft).text())
    }

    /// The file that is being written is whole.
    pub fn close_file(&mut self, assemble: Assemble<'_>) -> Result<()> {
        let (Some(draft), Some((name, _)), Some(manifest)) =
            (self.draft.take(), self.position.draft.take(), &mut self.manifest)
        else {
            return Ok(());
        };
        self.has_old_spools |= draft.spool(self.position.files).is_some();
        let mut file = draft.close(assemble, &self.workspace.caller.stop)?;
        manifest::add(
            manifest,
            self.position.last.insert(WholeFile { name, checksum: file.checksum() }),
        )?;
        self.position.files += 1;
        self.unsynced_files.push(file);
        if self.unsynced_files.len() < SYNC_TOGETHER { Ok(()) } else { self.sync_whole_files() }
    }

    fn sync_whole_files(&mut self) -> Result<()> {
        self.unsynced_files.drain(..).try_for_each(|mut file| file.sync())
    }

    pub fn position(&mut self) -> OutputPosition {
        if let Some(manifest) = &mut self.manifest {
            self.position.manifest = manifest.checksum();
        }
        if let (Some(draft), Some((_, position))) = (&mut self.draft, &mut self.position.draft) {
            *position = draft.position();
        }
        self.position.clone()
    }

    /// Returns to a position taken since the last checkpoint.
    pub fn cut_back(&mut self, to: OutputPosition) -> Result<()> {
        let count =
            |position: &OutputPosition| position.files + u64::from(position.draft.is_some());
        let undone = (count(&self.position) - count(&to)) as usize;
        let same_file = self.position.files == to.files;
        self.position = to;
        if same_file
            && let (Some(draft), Some((_, position))) = (&mut self.draft, &self.position.draft)
        {
            return draft.cut_back(*position);
        }
        self.draft = None;
        // This also closes them, and one may have to be opened again.
        self.sync_whole_files()?;
        for name in self.started.split_off(self.started.len().saturating_sub(undone)) {
            self.workspace.staging.remove(&staged_name(&name))?;
        }
        if let Some(manifest) = &mut self.manifest {
            manifest.cut_back(self.position.manifest)?;
        }
        self.resume_draft()
    }

    /// Makes everything so far durable.
    pub fn checkpoint(&mut self) -> Result<OutputPosition> {
        if let Some(draft) = &mut self.draft {
            self.has_old_spools |= draft.sync(self.position.files, &mut self.workspace)?;
        }
        self.sync_whole_files()?;
        if let Some(manifest) = &mut self.manifest {
            manifest.sync()?;
        }
        self.workspace.staging.sync()?;
        self.started.clear();
        let position = self.position();
        self.is_needed |= !position.is_blank();
        if position.finished {
            self.manifest = None;
        }
        Ok(position)
    }

    /// The last checkpoint is committed.
    pub fn committed(&mut self) -> Result<()> {
        if self.position.finished {
            return self.publish();
        }
        if std::mem::take(&mut self.has_old_spools) {
            let current = self.draft.as_ref().and_then(|draft| draft.spool(self.position.files));
            self.workspace.staging.retain(SPOOLS, &|name| Some(name) == current.as_deref())?;
        }
        Ok(())
    }

    pub fn explain(&self, error: Error) -> Error {
        self.workspace.explain(error)
    }
}

impl Drop for StagedOutput {
    fn drop(&mut self) {
        if !self.is_needed {
            // Some systems remove no file that is open.
            (self.manifest, self.draft) = (None, None);
            self.unsynced_files.clear();
            // Whatever stays, a restart clears away.
            let _ = self.workspace.staging.discard();
        }
    }
}

fn staged_name(name: &str) -> String {
    format!("{FILES}/{name}")
}
