//! A store for `flat://` URLs, written on the public API alone.
//!
//! Like an object store, it has keys and no folders. All its objects are files in one folder, each
//! named `KEY@VERSION`, and the highest version of a key is the current one. Every call holds one
//! lock, and takes effect by one rename or removal, so a kill leaves nothing half done.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use batch_core::storage::{
    Caller, FileVersion, KeepReason, Location, Metadata, OpenFile, StagedFile, Staging, Storage,
};
use batch_core::{Error, ErrorKind, Plugin, RecordError, Result};

/// A promise that the store breaks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    DeletesAnyVersion,
    ReplacesAnyVersion,
    ReadsAnyVersion,
    TrustsEarlierOwners,
    NeverCutsBack,
    OpensUnderAnotherTag,
}

/// A read that the hook fails with this message gives an early end instead.
pub const BREAK_OFF: &str = "break off";

type Hook = dyn Fn(&str) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub struct FlatStore {
    folder: PathBuf,
    pub flaw: Option<Flaw>,
    /// Gets the name of each call before it does anything, and may fail it.
    pub before: Arc<Hook>,
}

/// The versions of each key, in ascending order, while the store is locked.
struct Objects {
    versions: BTreeMap<String, Vec<u64>>,
    folder: PathBuf,
    _lock: File,
}

impl FlatStore {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), flaw: None, before: Arc::new(|_| Ok(())) }
    }

    pub fn plugin(&self) -> Plugin {
        Plugin::new().storage("flat", self.clone())
    }

    /// Delivers a file, as a partner would.
    pub fn put(&self, key: &str, content: impl AsRef<[u8]>) {
        self.put_dated(key, content, now());
    }

    pub fn put_dated(&self, key: &str, content: impl AsRef<[u8]>, time: u64) {
        let upload = self.folder.join("upload");
        let objects = self.lock().unwrap();
        fs::write(&upload, content).unwrap();
        objects.adopt(upload, key, time).unwrap();
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let objects = self.lock().unwrap();
        Some(fs::read(objects.current(key)?).unwrap())
    }

    /// All of them, those of unfinished output too.
    pub fn keys(&self) -> Vec<String> {
        self.lock().unwrap().versions.into_keys().collect()
    }

    fn call(&self, name: &str) -> Result<Objects> {
        (self.before)(name)?;
        self.lock()
    }

    fn lock(&self) -> Result<Objects> {
        fs::create_dir_all(&self.folder)?;
        let lock = File::open(&self.folder)?;
        lock.lock()?;
        let mut versions = BTreeMap::<_, Vec<u64>>::new();
        for entry in fs::read_dir(&self.folder)? {
            if let Some((key, version)) = entry?.file_name().to_string_lossy().rsplit_once('@') {
                let key = key.replace("%2F", "/").replace("%25", "%");
                versions.entry(key).or_default().push(version.parse().map_err(Error::wrap)?);
            }
        }
        versions.values_mut().for_each(|all| all.sort_unstable());
        Ok(Objects { versions, folder: self.folder.clone(), _lock: lock })
    }
}

impl Objects {
    fn path(&self, key: &str, version: u64) -> PathBuf {
        self.folder.join(format!("{}@{version}", key.replace('%', "%25").replace('/', "%2F")))
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.versions.get(key)?.last().copied()
    }

    fn current(&self, key: &str) -> Option<PathBuf> {
        Some(self.path(key, self.number(key)?))
    }

    fn version(&self, key: &str) -> Result<Option<FileVersion>> {
        let Some(number) = self.number(key) else { return Ok(None) };
        let size = self.path(key, number).metadata()?.len();
        Ok(Some(FileVersion::new(size, number.to_string(), number.cast_signed())))
    }

    fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.versions.keys().filter_map(move |key| key.strip_prefix(prefix))
    }

    /// Makes a file the current version of a key.
    fn adopt(&self, file: PathBuf, key: &str, version: u64) -> Result<()> {
        fs::rename(file, self.path(key, version))?;
        self.remove(key)
    }

    /// Removes the versions that the key had when the lock was taken, the current one last.
    fn remove(&self, key: &str) -> Result<()> {
        let mut versions = self.versions.get(key).into_iter().flatten();
        Ok(versions.try_for_each(|&version| fs::remove_file(self.path(key, version)))?)
    }
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64
}

fn key_of(location: &Location) -> String {
    format!("{}/{}", location.authority(), location.key())
}

impl Storage for FlatStore {
    fn metadata(&self, location: &Location) -> Result<Option<Metadata>> {
        Ok(self.call("metadata")?.version(&key_of(location))?.map(Metadata::File))
    }

    fn list(&self, folder: &Location, _prefix: &str) -> Result<Vec<(OsString, Metadata)>> {
        let objects = self.call("list")?;
        let prefix = format!("{}/", key_of(folder).trim_end_matches('/'));
        let mut listed = BTreeMap::new();
        for rest in objects.under(&prefix) {
            let file = objects.version(&format!("{prefix}{rest}"))?.map(Metadata::File);
            listed.extend(match rest.split_once('/') {
                Some((folder, _)) => Some((folder.into(), Metadata::Folder)),
                None => file.map(|file| (rest.into(), file)),
            });
        }
        Ok(listed.into_iter().collect())
    }

    fn open(&self, file: &Location) -> Result<Option<Box<dyn OpenFile>>> {
        Download::start(self, &self.call("open")?, key_of(file))
    }

    fn stage(&self, folder: &Location, caller: &Caller) -> Result<Box<dyn Staging>> {
        let upload =
            Upload { store: self.clone(), prefix: key_of(folder) + "/", epoch: caller.epoch };
        let (objects, owner) = (self.call("stage")?, upload.key(OWNER));
        if objects.number(&owner) > Some(upload.epoch) {
            return Err(Error::with_kind(ErrorKind::Replaced, "a later owner has the upload"));
        }
        File::create(objects.path(&owner, upload.epoch))?;
        Ok(Box::new(upload))
    }

    fn delete(
        &self,
        files: &[(&Location, &FileVersion)],
        _: &Caller,
    ) -> Result<Vec<Option<KeepReason>>> {
        let delete = |&(file, version): &(&Location, &FileVersion)| {
            let (objects, key) = (self.call("delete")?, key_of(file));
            let is_other = objects.version(&key)?.is_some_and(|now| !now.has_tag_of(version));
            match is_other && self.flaw != Some(Flaw::DeletesAnyVersion) {
                true => Ok(Some(KeepReason::OtherVersion)),
                false => objects.remove(&key).map(|()| None),
            }
        };
        files.iter().map(delete).collect()
    }
}

/// Each read asks for its version anew, as a ranged request does.
struct Download {
    store: FlatStore,
    key: String,
    version: FileVersion,
}

impl Download {
    fn start(
        store: &FlatStore,
        objects: &Objects,
        key: String,
    ) -> Result<Option<Box<dyn OpenFile>>> {
        let version = objects.version(&key)?;
        Ok(version.map(|version| Box::new(Self { store: store.clone(), key, version }) as _))
    }
}

impl OpenFile for Download {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let objects = match self.store.call("read") {
            Err(error) if error.message() == BREAK_OFF => return Ok(0),
            objects => objects?,
        };
        let is_same = objects.version(&self.key)?.as_ref() == Some(&self.version)
            || self.store.flaw == Some(Flaw::ReadsAnyVersion);
        match objects.current(&self.key).filter(|_| is_same) {
            Some(path) => Ok(File::open(path)?.read_at(buffer, offset)?),
            None => Err(Error::with_kind(ErrorKind::Changed, "the object was replaced")),
        }
    }

    fn version(&self) -> Result<FileVersion> {
        let mut version = self.version.clone();
        if self.store.flaw == Some(Flaw::OpensUnderAnotherTag) {
            version.tag = format!("{:?}", version.tag);
        }
        Ok(version)
    }

    fn age(&self) -> Duration {
        Duration::MAX
    }
}

/// The object whose version is the epoch of the upload's owner.
const OWNER: &str = ".owner";

#[derive(Clone)]
struct Upload {
    store: FlatStore,
    prefix: String,
    epoch: u64,
}

impl Upload {
    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn call(&self, name: &str) -> Result<Objects> {
        let objects = self.store.call(name)?;
        let is_owner = objects.number(&self.key(OWNER)) == Some(self.epoch);
        match is_owner || self.store.flaw == Some(Flaw::TrustsEarlierOwners) {
            true => Ok(objects),
            false => Err(Error::new("the upload is gone, or has another owner")),
        }
    }

    fn remove_unless(&self, objects: &Objects, keep: impl Fn(&str) -> bool) -> Result<()> {
        let mut others = objects.under(&self.prefix).filter(|&name| name != OWNER && !keep(name));
        others.try_for_each(|name| objects.remove(&self.key(name)))
    }

    fn part(&self, name: &str) -> Box<dyn StagedFile> {
        Box::new(Part { upload: self.clone(), key: self.key(name) })
    }
}

impl Staging for Upload {
    fn clear(&mut self) -> Result<i64> {
        self.remove_unless(&self.call("clear")?, |_| false).map(|()| now().cast_signed())
    }

    fn create(&mut self, name: &str) -> Result<Box<dyn StagedFile>> {
        let objects = self.call("create")?;
        if objects.number(&self.key(name)).is_some() {
            return Err(RecordError::Duplicate("the key is taken".into()).into());
        }
        File::create_new(objects.path(&self.key(name), now()))?;
        Ok(self.part(name))
    }

    fn resume(&mut self, name: &str, _length: u64) -> Result<Option<Box<dyn StagedFile>>> {
        Ok(self.call("resume")?.number(&self.key(name)).map(|_| self.part(name)))
    }

    fn open(&self, name: &str) -> Result<Option<Box<dyn OpenFile>>> {
        Download::start(&self.store, &self.call("open staged")?, self.key(name))
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        self.call("remove")?.remove(&self.key(name))
    }

    fn retain(&mut self, folder: &str, keep: &dyn Fn(&str) -> bool) -> Result<()> {
        let folder = format!("{folder}/");
        self.remove_unless(&self.call("retain")?, |name| !name.starts_with(&folder) || keep(name))
    }

    fn publish(
        &mut self,
        name: &str,
        to: &Location,
        replaces: Option<&FileVersion>,
    ) -> Result<Option<FileVersion>> {
        let (objects, key, number) = (self.call("publish")?, key_of(to), now());
        if objects.version(&key)?.as_ref() != replaces
            && self.store.flaw != Some(Flaw::ReplacesAnyVersion)
        {
            return Ok(None);
        }
        let staged =
            objects.current(&self.key(name)).ok_or_else(|| Error::new("it is not staged"))?;
        let size = staged.metadata()?.len();
        objects.adopt(staged, &key, number)?;
        Ok(Some(FileVersion::new(size, number.to_string(), number.cast_signed())))
    }

    fn discard(&mut self) -> Result<()> {
        let objects = self.store.call("discard")?;
        if objects.number(&self.key(OWNER)) > Some(self.epoch) {
            return Ok(());
        }
        self.remove_unless(&objects, |_| false)?;
        objects.remove(&self.key(OWNER))
    }

    fn is_taken_over(&self) -> bool {
        self.store.lock().is_ok_and(|objects| objects.number(&self.key(OWNER)) > Some(self.epoch))
    }
}

struct Part {
    upload: Upload,
    key: String,
}

impl Part {
    fn with<T>(&self, call: &str, act: impl FnOnce(File) -> std::io::Result<T>) -> Result<T> {
        let objects = self.upload.call(call)?;
        let path = objects.current(&self.key).ok_or_else(|| Error::new("the part is gone"))?;
        Ok(act(File::options().read(true).append(true).open(path)?)?)
    }
}

impl OpenFile for Part {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.with("read staged", |file| file.read_at(buffer, offset))
    }

    fn version(&self) -> Result<FileVersion> {
        self.upload
            .call("version")?
            .version(&self.key)?
            .ok_or_else(|| Error::new("the part is gone"))
    }
}

impl StagedFile for Part {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.with("append", |mut file| file.write_all(bytes))
    }

    fn truncate(&mut self, length: u64) -> Result<()> {
        let is_flawed = self.upload.store.flaw == Some(Flaw::NeverCutsBack);
        self.with("truncate", |file| if is_flawed { Ok(()) } else { file.set_len(length) })
    }

    /// It is made to outlive a process, not a power cut.
    fn sync(&mut self) -> Result<()> {
        self.with("sync", |_| Ok(()))
    }
}
