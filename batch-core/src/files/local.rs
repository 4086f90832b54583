//! The version of a file on a local or mounted disk.

use std::cell::Cell;
use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::model::{FileNote, FileRole, FileVersion, Stop};
use crate::{Error, Result};

/// The name of a file, which may not exist.
#[derive(Clone, Debug)]
pub(crate) struct LocalFile {
    pub path: PathBuf,
    /// See [`FileNote::key`].
    pub key: String,
}

impl LocalFile {
    pub fn at(path: &Path) -> Self {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        // A link at the end is not followed: it is the link that is listed, moved and deleted.
        let real = match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) => resolve(folder).join(name),
            _ => resolve(&path),
        };
        let digest = xxhash_rust::xxh3::xxh3_128(real.as_os_str().as_encoded_bytes());
        Self { path, key: format!("{digest:032x}") }
    }

    /// `None` for a path that is not UTF-8, which no step can be given either.
    pub fn note(&self, role: FileRole, version: FileVersion) -> Option<FileNote> {
        let path = self.path.to_str()?.to_owned();
        Some(FileNote { role, key: self.key.clone(), path, version })
    }
}

/// The path without links, `.` and `..`, as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolve(folder).join(name),
        _ => path.to_owned(),
    })
}

/// Known by its log: opening and closing the database itself would drop this process's locks on it.
pub(crate) fn is_sqlite_in_use(path: &Path) -> bool {
    let mut log = resolve(path).into_os_string();
    log.push("-wal");
    Path::new(&log).exists()
}

/// An ordinary file as it is now.
pub(crate) struct Found {
    path: PathBuf,
    pub version: FileVersion,
    checksum: Cell<Option<u32>>,
}

impl Found {
    /// `None` if no ordinary file is there.
    pub fn at(path: impl AsRef<Path>) -> Result<Option<Self>> {
        let path = path.as_ref();
        match fs::metadata(path) {
            Ok(metadata) => Ok(metadata.is_file().then(|| Self {
                path: path.to_owned(),
                version: version_of(&metadata),
                checksum: Cell::default(),
            })),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(Error::from(error).context(path.display())),
        }
    }

    /// Whether it has the content of `known`. It is read only if its tag cannot tell.
    pub fn is(&self, known: &FileVersion, stop: &Stop) -> Result<bool> {
        let is_untouched = known.touched.is_none() || known.touched == self.version.touched;
        match known.checksum {
            _ if known.size != self.version.size => Ok(false),
            Some(checksum) if !(is_untouched && self.version.has_tag_of(known)) => {
                Ok(self.checksum(stop)? == checksum)
            }
            _ => Ok(self.version.has_tag_of(known)),
        }
    }

    /// Whether this describes the same file, with no write since.
    pub fn is_tagged_as(&self, metadata: &Metadata) -> bool {
        self.version.has_tag_of(&version_of(metadata))
    }

    /// Whether it is the file that `earlier` was of, and not another that has taken its name.
    pub fn is_same_file_as(&self, earlier: &FileVersion) -> bool {
        self.version.tag.rsplit('-').next() == earlier.tag.rsplit('-').next()
    }

    /// The version that it will be under another name, given its checksum.
    pub fn once_renamed(&self, checksum: u32) -> FileVersion {
        FileVersion { touched: None, checksum: Some(checksum), ..self.version.clone() }
    }

    /// Whether it came or changed at or after this time of [`clock`].
    pub fn is_touched_since(&self, time: i64) -> bool {
        self.version.touched.is_some_and(|touched| touched >= time)
    }

    pub fn checksum(&self, stop: &Stop) -> Result<u32> {
        if let Some(checksum) = self.checksum.get() {
            return Ok(checksum);
        }
        let read = File::open(&self.path).map_err(Error::from).and_then(|it| checksum_of(it, stop));
        let checksum = read.map_err(|error| error.context(self.path.display()))?;
        self.checksum.set(Some(checksum));
        Ok(checksum)
    }
}

pub(crate) fn checksum_of(mut content: impl Read, stop: &Stop) -> Result<u32> {
    let (mut hasher, mut block) = (crc32fast::Hasher::new(), vec![0; 64 << 10]);
    loop {
        stop.check()?;
        match content.read(&mut block) {
            Ok(0) => return Ok(hasher.finalize()),
            Ok(length) => hasher.update(&block[..length]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}

pub(crate) fn version_of(metadata: &Metadata) -> FileVersion {
    let modified = metadata.modified().map_or(0, nanoseconds);
    #[cfg(unix)]
    let (inode, touched) = {
        use std::os::unix::fs::MetadataExt;
        let seconds = metadata.ctime().saturating_mul(1_000_000_000);
        (metadata.ino(), seconds.saturating_add(metadata.ctime_nsec()))
    };
    #[cfg(not(unix))]
    let (inode, touched) = (0, modified);
    let tag = format!("{modified:x}-{inode:x}");
    FileVersion { size: metadata.len(), tag, touched: Some(touched), checksum: None }
}

/// How long ago the file was last written.
pub(super) fn age_of(metadata: &Metadata) -> Duration {
    // A copy or an archive can bring a time in the future along, but not the time of its arrival.
    let since_touched = || {
        let touched = version_of(metadata).touched.unwrap_or(i64::MAX);
        let since = nanoseconds(SystemTime::now()).saturating_sub(touched);
        Duration::from_nanos(since.try_into().unwrap_or(0))
    };
    metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_else(since_touched)
}

/// Whether the file belongs to the user that this process runs as.
pub(super) fn is_ours(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::uid(metadata) == rustix::process::geteuid().as_raw()
}

/// The time by which files are dated, in nanoseconds. On Linux that is up to a tick behind.
pub(crate) fn clock() -> i64 {
    #[cfg(target_os = "linux")]
    {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        now.tv_sec * 1_000_000_000 + now.tv_nsec
    }
    #[cfg(not(target_os = "linux"))]
    nanoseconds(SystemTime::now())
}

fn nanoseconds(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(i64::MAX)
}
