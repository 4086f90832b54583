//! Tells whether any other process can have written to a large unfinished file.
//!
//! Reading the file back tells too, but makes a conversion about a tenth slower. The file's times
//! cannot tell, since our own writes change them throughout.

use std::fs::File;
use std::path::Path;

use crate::storage::FileWatch;

/// `None` where the system could not report every writer.
#[cfg(target_os = "linux")]
pub fn start(file: &File, path: &Path) -> Option<FileWatch> {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    // ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs, which no other machine writes to.
    const LOCAL: [u32; 6] =
        [0xEF53, 0x5846_5342, 0x9123_683E, 0x2FC1_2FC1, 0x0102_1994, 0x794C_7630];
    if !LOCAL.contains(&(rustix::fs::fstatfs(file).ok()?.f_type as u32)) {
        return None;
    }
    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
    let wanted =
        WatchFlags::OPEN | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB | WatchFlags::MOVE_SELF;
    inotify::add_watch(&events, path, wanted).ok()?;
    let has_seen_nobody: FileWatch = Box::new(move || {
        let is_empty = rustix::io::ioctl_fionread(&events) == Ok(0);
        // Closing the queue waits some milliseconds for its watch to go.
        let _ = std::thread::Builder::new().spawn(move || drop(events));
        is_empty
    });
    super::open_files::Writers::now().of(path).is_none().then_some(has_seen_nobody)
}

#[cfg(not(target_os = "linux"))]
pub fn start(_file: &File, _path: &Path) -> Option<FileWatch> {
    None
}
