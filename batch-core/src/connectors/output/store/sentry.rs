//! Tells whether any other process can have written to a large unfinished file.
//!
//! Reading the file back tells too, but makes a conversion about a tenth slower. The file's times
//! cannot tell, since our own writes change them throughout.

use std::fs::File;
use std::path::Path;

/// Watches who opens a file.
pub struct Sentry {
    #[cfg(target_os = "linux")]
    events: (std::os::fd::OwnedFd, i32),
}

#[cfg(target_os = "linux")]
impl Sentry {
    /// `None` where the system could not report every writer.
    pub fn post(file: &File, path: &Path) -> Option<Self> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

        // ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs, which no other machine writes to.
        const LOCAL: [u32; 6] =
            [0xEF53, 0x5846_5342, 0x9123_683E, 0x2FC1_2FC1, 0x0102_1994, 0x794C_7630];
        if !LOCAL.contains(&(rustix::fs::fstatfs(file).ok()?.f_type as u32)) {
            return None;
        }
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let wanted =
            WatchFlags::OPEN | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB | WatchFlags::MOVE_SELF;
        let watch = inotify::add_watch(&queue, path, wanted).ok()?;
        crate::files::Writers::now().of(path).is_none().then_some(Self { events: (queue, watch) })
    }

    /// Ends the watch.
    pub fn has_seen_nobody(&self) -> bool {
        let (queue, watch) = &self.events;
        let is_empty = rustix::io::ioctl_fionread(queue) == Ok(0);
        // Closing the queue waits some milliseconds for its watch to go, unless that went earlier.
        rustix::fs::inotify::remove_watch(queue, *watch).is_ok() && is_empty
    }
}

#[cfg(not(target_os = "linux"))]
impl Sentry {
    pub fn post(_file: &File, _path: &Path) -> Option<Self> {
        None
    }

    pub fn has_seen_nobody(&self) -> bool {
        false
    }
}
