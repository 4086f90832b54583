//! A Temporal server for one test alone, which may therefore kill it.

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub struct OwnTemporal {
    pub address: String,
    folder: TempDir,
}

impl OwnTemporal {
    pub fn start() -> Self {
        let folder = TempDir::with_prefix("batch-server-").unwrap();
        let export = crate::control_server(folder.path(), "start", "temporal");
        Self { address: export.trim().rsplit_once('=').unwrap().1.to_owned(), folder }
    }

    pub fn kill(&self) {
        let pid = std::fs::read_to_string(self.folder.path().join("temporal/pid")).unwrap();
        kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    }

    pub fn lose_data(&self) {
        for entry in std::fs::read_dir(self.folder.path().join("temporal")).unwrap() {
            let entry = entry.unwrap();
            if entry.file_name().to_string_lossy().starts_with("data.db") {
                std::fs::remove_file(entry.path()).unwrap();
            }
        }
    }

    /// Returns once it answers again, at the same address.
    pub fn restart(&self) {
        crate::control_server(self.folder.path(), "restart", "temporal");
    }
}

impl Drop for OwnTemporal {
    fn drop(&mut self) {
        crate::control_server(self.folder.path(), "stop", "temporal");
    }
}
