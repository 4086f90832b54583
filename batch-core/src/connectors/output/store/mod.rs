//! What lies under every format: files that grow out of sight, can be cut back to a savepoint or a
//! checkpoint, and take their real names when the step has committed its last.

mod compress;
mod destination;
mod draft;
mod manifest;
mod partial;
mod publish;
mod sentry;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use self::destination::check_name;
pub use self::destination::{Destination, Shape};
use self::draft::{Draft, DraftMark};
use self::manifest::Entry;
use self::partial::Extent;
pub use self::partial::Partial;
use crate::connectors::disk::{At, Stamp, if_found, sync_folder};
use crate::connectors::workspace::Workspace;
use crate::files::StepFiles;
use crate::item::{Context, Fault};
use crate::model::Stop;
use crate::{Error, RecordError, Result};

/// How many whole files stay open to be synced together.
const SYNC_TOGETHER: usize = 32;

/// How far a [`Store`] has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    /// How many files are whole.
    files: u64,
    manifest: Extent,
    #[serde(skip_serializing_if = "Option::is_none")]
    last: Option<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    draft: Option<(String, DraftMark)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    appended_to: Option<Stamp>,
    /// When the output was begun, by its file system's clock. Release 0.1.0 did not store it.
    #[serde(skip_serializing_if = "Option::is_none")]
    began: Option<i64>,
    finished: bool,
}

impl Mark {
    /// Whether a restart from here starts afresh.
    fn is_blank(&self) -> bool {
        self.files == 0 && self.draft.is_none() && !self.finished
    }
}

pub struct Store {
    pub destination: Destination,
    workspace: Workspace,
    files: Arc<StepFiles>,
    stop: Stop,
    in_place: bool,
    /// Whether a checkpoint, committed or not, refers to anything in the workspace.
    is_needed: bool,
    /// Its extents are as of the last call of `mark`.
    mark: Mark,
    /// Closed once the output is finished and synced.
    manifest: Option<Partial>,
    draft: Option<Draft>,
    /// The names of the files started since the last checkpoint, which a rollback may remove.
    started: Vec<String>,
    unsynced_files: Vec<Partial>,
    unsynced_folders: BTreeSet<PathBuf>,
    has_old_spools: bool,
    /// Kept to the end, as dropping one at once would wait.
    sentries: Vec<sentry::Sentry>,
}

impl Store {
    pub fn open(
        destination: Destination,
        in_place: bool,
        from: Option<Mark>,
        context: &Context<'_>,
    ) -> Result<Self> {
        let workspace = destination.claim_workspace(context)?;
        let mark = from.unwrap_or_default();
        let mut store = Self {
            destination,
            unsynced_folders: workspace.folders().collect(),
            workspace,
            files: context.scope.files.clone(),
            stop: context.scope.stop.clone(),
            in_place,
            is_needed: !mark.is_blank(),
            mark,
            manifest: None,
            draft: None,
            started: Vec::new(),
            unsynced_files: Vec::new(),
            has_old_spools: false,
            sentries: Vec::new(),
        };
        if store.destination.shape != Shape::PerItem {
            store.refuse_input(&store.destination.name(0))?;
        }
        let Err(error) = store.resume() else { return Ok(store) };
        let error = store.explain(error);
        // A finished file that is missing may have been published, and taken away by its consumer.
        if error.kind() == crate::ErrorKind::Changed && !store.mark.finished {
            store.files.lose_output();
        }
        Err(error)
    }

    fn resume(&mut self) -> Result<()> {
        let manifest = self.workspace.manifest();
        if self.mark.finished {
            return self.verify_finished();
        }
        if self.is_empty() {
            self.mark.began = Some(self.workspace.clear()?);
            self.manifest = Some(Partial::create(&manifest).at(&manifest)?);
            return Ok(());
        }
        self.resume_draft()?;
        self.manifest = Some(Partial::resume(&manifest, self.mark.manifest, &self.stop)?);
        let files = self.workspace.files();
        let mut committed: HashSet<_> =
            self.mark.draft.iter().map(|(name, _)| key(&files.join(name))).collect();
        for entry in manifest::entries(&manifest, self.mark.manifest)? {
            let entry = entry?;
            let path = files.join(entry.name);
            entry.extent.verify_whole(&path, &self.stop)?;
            committed.insert(key(&path));
        }
        remove_others(&files, &committed).at(&files)
    }

    fn resume_draft(&mut self) -> Result<()> {
        if let Some((name, mark)) = &self.mark.draft {
            let (path, spools) = (self.workspace.files().join(name), self.workspace.spools());
            self.draft = Some(Draft::resume(&path, &spools, self.mark.files, *mark, &self.stop)?);
        }
        Ok(())
    }

    /// Whether no file has been started.
    pub fn is_empty(&self) -> bool {
        self.mark.files == 0 && self.mark.draft.is_none()
    }

    pub fn next_name(&self) -> String {
        self.destination.name(self.mark.files)
    }

    /// The text of the file that is being written.
    #[inline]
    pub fn text(&mut self) -> Option<&mut Partial> {
        self.draft.as_mut().map(Draft::text)
    }

    /// The text of the file to append to, if there is one. Publishing checks that it stays the same.
    pub fn existing_text(&mut self) -> Result<Option<Box<dyn io::Read>>> {
        if self.destination.shape == Shape::Appended {
            self.mark.appended_to = self.destination.stamp()?;
        }
        self.mark.appended_to.map(|_| self.destination.existing_text()).transpose()
    }

    /// Starts the next file, and gives its text. After a record's fault nothing has changed.
    pub fn start_file(&mut self, name: String) -> Result<&mut Partial, Fault<RecordError>> {
        let from_data = self.destination.shape == Shape::PerItem;
        if from_data {
            check_name(&name)?;
        }
        let file = self.create(&name).map_err(|error| {
            let problem = match error.kind() {
                ErrorKind::AlreadyExists | ErrorKind::NotADirectory if from_data => {
                    RecordError::Duplicate(format!("an earlier item has taken the name {name:?}"))
                }
                ErrorKind::InvalidFilename if from_data => {
                    RecordError::Refused(format!("{name:?} cannot name a file: {error}"))
                }
                _ => return Fault::Fatal(Error::from(error).context(&name)),
            };
            Fault::Record(problem)
        })?;
        let draft = Draft::start(file, &self.workspace.spools(), self.mark.files)?;
        if draft.spool().is_some() {
            self.note_new_spool();
        }
        self.started.push(name.clone());
        self.mark.draft = Some((name, DraftMark::default()));
        Ok(self.draft.insert(draft).text())
    }

    fn create(&mut self, name: &str) -> io::Result<Partial> {
        let mut path = self.workspace.files();
        self.unsynced_folders.insert(path.clone());
        // One level at a time, so that an owner that was replaced cannot make its folder again.
        for folder in Path::new(name).parent().into_iter().flatten() {
            path.push(folder);
            if !path.is_dir() {
                fs::create_dir(&path)?;
            }
            self.unsynced_folders.insert(path.clone());
        }
        Partial::create(&self.workspace.files().join(name))
    }

    fn note_new_spool(&mut self) {
        self.has_old_spools = true;
        self.unsynced_folders.insert(self.workspace.spools());
    }

    /// The file that is being written is whole.
    pub fn close_file(&mut self) -> Result<()> {
        let (Some(draft), Some((name, _)), Some(manifest)) =
            (self.draft.take(), self.mark.draft.take(), &mut self.manifest)
        else {
            return Ok(());
        };
        self.has_old_spools |= draft.spool().is_some();
        let mut file = draft.close()?;
        manifest::add(manifest, self.mark.last.insert(Entry { name, extent: file.extent() }))?;
        self.mark.files += 1;
        self.unsynced_files.push(file);
        if self.unsynced_files.len() < SYNC_TOGETHER { Ok(()) } else { self.sync_whole_files() }
    }

    fn sync_whole_files(&mut self) -> Result<()> {
        self.unsynced_files.drain(..).try_for_each(|mut file| file.sync())
    }

    pub fn mark(&mut self) -> Mark {
        if let Some(manifest) = &mut self.manifest {
            self.mark.manifest = manifest.extent();
        }
        if let (Some(draft), Some((_, mark))) = (&mut self.draft, &mut self.mark.draft) {
            *mark = draft.mark();
        }
        self.mark.clone()
    }

    /// Returns to a mark taken since the last checkpoint.
    pub fn cut_back(&mut self, to: Mark) -> Result<()> {
        let count = |mark: &Mark| mark.files + u64::from(mark.draft.is_some());
        let undone = (count(&self.mark) - count(&to)) as usize;
        let same_file = self.mark.files == to.files;
        self.mark = to;
        if same_file && let (Some(draft), Some((_, mark))) = (&mut self.draft, &self.mark.draft) {
            return draft.cut_back(*mark);
        }
        self.draft = None;
        // This also closes them, and one may have to be opened again.
        self.sync_whole_files()?;
        let files = self.workspace.files();
        for name in self.started.split_off(self.started.len().saturating_sub(undone)) {
            let path = files.join(name);
            fs::remove_file(&path).at(&path)?;
            for folder in path.ancestors().skip(1).take_while(|&folder| folder != files) {
                if fs::remove_dir(folder).is_ok() {
                    self.unsynced_folders.remove(folder);
                }
            }
        }
        if let Some(manifest) = &mut self.manifest {
            manifest.cut_back(self.mark.manifest)?;
        }
        self.resume_draft()
    }

    /// Makes everything so far durable.
    pub fn checkpoint(&mut self) -> Result<Mark> {
        if let Some(draft) = &mut self.draft
            && draft.sync(self.mark.files)?
        {
            self.note_new_spool();
        }
        self.sync_whole_files()?;
        if let Some(manifest) = &mut self.manifest {
            manifest.sync()?;
        }
        while let Some(folder) = self.unsynced_folders.pop_last() {
            sync_folder(&folder)?;
        }
        self.started.clear();
        let mark = self.mark();
        self.is_needed |= !mark.is_blank();
        if mark.finished {
            self.manifest = None;
        }
        Ok(mark)
    }

    /// The last checkpoint is committed.
    pub fn committed(&mut self) -> Result<()> {
        if self.mark.finished {
            return self.publish();
        }
        if std::mem::take(&mut self.has_old_spools) {
            let current = self.draft.iter().filter_map(Draft::spool).map(key).collect();
            let spools = self.workspace.spools();
            remove_others(&spools, &current).at(&spools)?;
        }
        Ok(())
    }

    pub fn explain(&self, error: Error) -> Error {
        self.workspace.explain(error)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if !self.is_needed {
            // Some systems remove no file that is open.
            (self.manifest, self.draft) = (None, None);
            self.unsynced_files.clear();
            // Whatever stays, a restart clears away.
            let _ = self.workspace.remove();
        }
    }
}

/// Stands for a path, in less memory.
fn key(path: &Path) -> u128 {
    xxh3_128(path.as_os_str().as_encoded_bytes())
}

/// Removes the files under `folder` that are not to be kept, and the folders that this empties.
fn remove_others(folder: &Path, keep: &HashSet<u128>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            remove_others(&path, keep)?;
            if fs::read_dir(&path)?.next().is_none() {
                fs::remove_dir(&path)?;
            }
        } else if !keep.contains(&key(&path)) {
            // NFS keeps a file that is still open under a name of its own, and will not remove it.
            match if_found(fs::remove_file(&path)) {
                Err(error) if error.kind() != ErrorKind::ResourceBusy => return Err(error),
                _ => {}
            }
        }
    }
    Ok(())
}
