//! A process whose output is kept, and which does not outlive its test.

use std::fs::File;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub struct Process {
    child: Child,
    folder: TempDir,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let folder = TempDir::with_prefix("batch-process-").unwrap();
        let file = |name| File::create(folder.path().join(name)).unwrap();
        Self { child: command.stdout(file("out")).stderr(file("log")).spawn().unwrap(), folder }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    pub fn output(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("out")).unwrap()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.output()).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        wait_until(&format!("the log says {text:?}"), || self.log().contains(text));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    #[track_caller]
    pub fn exits_with(mut self, status: i32) -> Self {
        let found = wait_for("the process ends", || self.child.try_wait().unwrap());
        assert_eq!(found.code(), Some(status));
        self
    }

    #[track_caller]
    pub fn has_logged(&self, text: &str) -> &Self {
        assert!(self.log().contains(text), "the log lacks {text:?}");
        self
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            // A second panic would end all tests, and leave their processes running.
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            eprintln!("--- process {}\n{log}", self.child.id());
        }
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(90), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(30));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
