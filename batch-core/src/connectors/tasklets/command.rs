//! Running another program.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use crate::connectors::workspace::Scratch;
use crate::files::Checksum;
use crate::item::Context;
use crate::storage::{Location, temporary_file};
use crate::threads::locked;
use crate::{Error, Result, step};

const POLL: Duration = Duration::from_millis(5);
/// How long a program gets to end by itself. A stop must take effect within a second.
const GRACE: Duration = Duration::from_millis(500);

/// A program and its arguments, for [`run_command()`].
///
/// This is stored with the step, so put no secret in it. The program inherits the job's environment.
///
/// ```
/// use batch_core::connectors::Program;
///
/// let program = Program::new("sort").args(["-u", "words.txt"]).stdout_to("sorted.txt");
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use = "give it to `run_command`"]
pub struct Program {
    name: PathBuf,
    // As paths, not `OsString`s, so that they are stored as readable text.
    args: Vec<PathBuf>,
    env: BTreeMap<String, String>,
    current_dir: Option<PathBuf>,
    stdout_to: Option<PathBuf>,
    timeout: Duration,
}

impl Program {
    /// The program at this path, or of this name on the `PATH`.
    pub fn new(name: impl AsRef<Path>) -> Self {
        Self {
            name: name.as_ref().to_owned(),
            args: Vec::new(),
            env: BTreeMap::new(),
            current_dir: None,
            stdout_to: None,
            timeout: Duration::from_secs(3600),
        }
    }

    /// Adds one argument. No shell sees it, so spaces, `*` and `$` are plain text.
    pub fn arg(self, arg: impl AsRef<Path>) -> Self {
        self.args([arg])
    }

    /// Adds several arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Runs it in this folder.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.current_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Puts its standard output in a file, which takes this name only if the program succeeds.
    pub fn stdout_to(mut self, file: impl AsRef<Path>) -> Self {
        self.stdout_to = Some(Location::new(file).into());
        self
    }

    /// Ends it, and fails the step, after this long. The default is an hour.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }
}

/// Runs a program, and fails unless it exits with 0. What it prints goes to standard error.
///
/// The program and its children end with the step: on a time-out, on a stop, and when the job is
/// killed. A restart runs it again, so it must be safe to repeat.
#[step]
pub fn run_command(program: Program, context: &Context<'_>) -> Result<()> {
    let Some(target) = &program.stdout_to else {
        return run(&program, io::stderr().into(), context);
    };
    const NAME: &str = "stdout";
    let target = context.scope.files.locator.file(target)?;
    Scratch::with(&target.folder(), NAME, context, |scratch| {
        // A program needs a real file, which only the local store has.
        let staged = scratch.workspace.location(NAME);
        let mut file = match staged.as_local() {
            Some(path) => File::options().read(true).write(true).create_new(true).open(path)?,
            None => temporary_file()?,
        };
        run(&program, file.try_clone()?.into(), context)?;
        file.rewind()?;
        let checksum = match staged.as_local() {
            Some(_) => Checksum::of(file.sync_all().map(|()| file)?, &context.scope.stop)?,
            None => scratch.add(NAME, file)?.1,
        };
        scratch.publish(&[(NAME.into(), checksum, target.clone())])
    })
}

fn run(program: &Program, stdout: Stdio, context: &Context<'_>) -> Result<()> {
    let name = program.name.display();
    let group = Group::new().map_err(|error| Error::from(error).context("cannot start /bin/sh"))?;
    let mut command = Command::new(&program.name);
    command.args(&program.args).envs(&program.env).process_group(group.id().as_raw_pid());
    if let Some(folder) = &program.current_dir {
        let found = folder.canonicalize();
        command.current_dir(found.map_err(|error| Error::from(error).context(folder.display()))?);
    }
    let started = command.stdin(Stdio::null()).stdout(stdout).stderr(Stdio::piped()).spawn();
    let mut child =
        started.map_err(|error| Error::new(format!("cannot start `{name}`: {error}")))?;
    let complaints = child.stderr.take().map(Complaints::follow).transpose();

    let outcome = wait(&mut child, program.timeout, || context.check_stop());
    if !matches!(outcome, Ok(Some(_))) {
        group.signal(Signal::TERM);
        let _ = wait(&mut child, GRACE, || Ok(()));
    }
    drop(group);
    // It may have left the group.
    let _ = child.kill();
    child.wait()?;

    let last_words = complaints?.map(Complaints::last_words).unwrap_or_default();
    match outcome? {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(Error::new(format!("`{name}` failed ({status}){last_words}"))),
        None => Err(Error::new(format!(
            "`{name}` was ended after {:?}. If it needs longer, raise its `timeout`{last_words}",
            program.timeout
        ))),
    }
}

/// Gives `None` if the time runs out.
fn wait(
    child: &mut Child,
    limit: Duration,
    check: impl Fn() -> Result<()>,
) -> Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || start.elapsed() >= limit {
            return Ok(status);
        }
        check()?;
        std::thread::sleep(POLL);
    }
}

/// A process group that is killed when this is dropped, or when this process dies in any way.
///
/// Its leader is a watchdog that reads a pipe from us, which the system closes when we die. Unlike
/// Linux's parent-death signal, that needs no `unsafe` and reaches the program's children too.
struct Group(Child);

impl Group {
    fn new() -> io::Result<Self> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]).env_clear();
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        watchdog.process_group(0).spawn().map(Self)
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    /// The id cannot have been reused, because the leader is not reaped until the drop.
    fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.id(), signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.0.wait();
    }
}

/// Passes a program's standard error on, and keeps its end for the step's error.
struct Complaints {
    tail: Arc<Mutex<Vec<u8>>>,
    follower: JoinHandle<()>,
}

impl Complaints {
    const KEPT: usize = 1000;

    fn follow(mut pipe: ChildStderr) -> io::Result<Self> {
        let tail = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&tail);
        let follower = std::thread::Builder::new().spawn(move || {
            let mut piece = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut piece) {
                let _ = io::stderr().write_all(&piece[..length]);
                let mut kept = locked(&kept);
                kept.extend_from_slice(&piece[..length]);
                let excess = kept.len().saturating_sub(Self::KEPT);
                kept.drain(..excess);
            }
        })?;
        Ok(Self { tail, follower })
    }

    fn last_words(self) -> String {
        // A daemon that the program started may keep the pipe open for good.
        let start = Instant::now();
        while !self.follower.is_finished() && start.elapsed() < GRACE / 2 {
            std::thread::sleep(POLL);
        }
        let tail = locked(&self.tail);
        let text = String::from_utf8_lossy(&tail);
        if text.trim().is_empty() { String::new() } else { format!(". It said: {:?}", text.trim()) }
    }
}
