//! A child process that a test watches and signals.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::Value;
use tempfile::NamedTempFile;

/// Only a test that fails waits this long, so it can allow for a machine under any load.
const DEADLINE: Duration = Duration::from_secs(240);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep((start.elapsed() / 8).min(Duration::from_millis(50)));
    }
}

/// It is killed when dropped, so that a failed test leaves nothing running.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::null());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, stdout, stderr }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// The most memory that it has had so far, on Linux.
    pub fn peak_megabytes(&self) -> u64 {
        let status = text(format!("/proc/{}/status", self.child.id()).as_ref());
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        text(self.stderr.path())
    }

    /// Does nothing if it has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// Returns once all its threads stand still.
    pub fn freeze(&mut self) {
        if self.is_running() {
            let pid = Pid::from_child(&self.child);
            kill_process(pid, Signal::STOP).unwrap();
            let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            waitid(WaitId::Pid(pid), options).unwrap();
        }
    }

    /// Fails if it ends first.
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        let mut holds = false;
        wait_until(what, || {
            let has_ended = !self.is_running();
            holds = condition();
            holds || has_ended
        });
        assert!(holds, "it ended before {what}:\n{}", text(self.stderr.path()));
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, words: &str) {
        let log = self.stderr.path().to_owned();
        self.wait_for(&format!("it logged {words:?}"), || text(&log).contains(words));
    }

    #[track_caller]
    pub fn wait(mut self) -> Ended {
        wait_until("the process ends", || !self.is_running());
        let status = self.child.wait().unwrap();
        Ended { status, stdout: text(self.stdout.path()), stderr: text(self.stderr.path()) }
    }

    pub fn kill(mut self) -> Ended {
        self.signal(Signal::KILL);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn text(path: &std::path::Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()
}

#[derive(Debug)]
pub struct Ended {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status.code(), Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    pub fn died_of(&self, signal: Signal) -> bool {
        self.status.signal() == Some(signal.as_raw())
    }

    /// Asserts that standard output has these words.
    #[track_caller]
    pub fn prints(self, words: &str) -> Self {
        assert!(self.stdout.contains(words), "no {words:?} in:\n{}", self.stdout);
        self
    }

    /// Asserts that standard error has these words.
    #[track_caller]
    pub fn logs(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in:\n{}", self.stderr);
        self
    }

    /// Standard output, which must be one JSON value and nothing else.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error} in:\n{}{}", self.stdout, self.stderr),
        }
    }
}
