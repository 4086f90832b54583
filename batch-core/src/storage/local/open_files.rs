//! Which files other processes have open for writing.
//!
//! Only Linux tells, and only of processes on this machine that this user may inspect.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::disk::{clock, resolve};
use crate::storage::FileVersion;
use crate::threads::locked;

struct Scan {
    at: i64,
    writers: Writers,
}

/// A scan takes a millisecond or more, and a job may have 100,000 files.
static LATEST: Mutex<Option<Scan>> = Mutex::new(None);

/// A process that may still add to this version of the file.
pub fn writer_of(path: &Path, version: &FileVersion) -> Option<u32> {
    let mut latest = locked(&LATEST);
    // A file that nobody had open, and that has not changed since, is still whole.
    let clears = |scan: &Scan| version.touched < Some(scan.at) && scan.writers.of(path).is_none();
    if latest.as_ref().is_some_and(clears) {
        return None;
    }
    latest.insert(Scan { at: clock(), writers: Writers::now() }).writers.of(path)
}

/// The files that other processes had open for writing at one moment.
pub struct Writers(HashMap<PathBuf, u32>);

impl Writers {
    pub fn now() -> Self {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let processes = entries("/proc".into()).filter_map(|entry| {
            let id: u32 = entry.file_name().to_str()?.parse().ok()?;
            (id != std::process::id()).then(|| (id, entry.path().join("fd")))
        });
        let written = |descriptor: fs::DirEntry| {
            // The link's own permissions are the mode in which the file was opened.
            let is_writable = !descriptor.metadata().ok()?.permissions().readonly();
            is_writable.then(|| fs::read_link(descriptor.path()).ok())?
        };
        let of_process =
            |(id, folder)| entries(folder).filter_map(written).map(move |path| (path, id));
        Self(processes.flat_map(of_process).collect())
    }

    /// One of the processes that had this file open.
    pub fn of(&self, path: &Path) -> Option<u32> {
        self.0.get(&resolve(path)).copied()
    }
}
