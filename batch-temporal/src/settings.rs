use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use batch_core::remote::Dispatcher;
use batch_core::{App, Result, Secret};

use crate::dispatcher::Launcher;
use crate::server::Server;

/// Where Temporal is, and how to use it.
///
/// ```no_run
/// use batch_core::App;
/// use batch_temporal::Temporal;
///
/// let mut temporal = Temporal::at("temporal.internal:7233");
/// temporal.task_queue = "billing".into();
/// let app = App::new().database("postgres://batch@db.internal/billing".parse()?);
///
/// // Where jobs are launched:
/// let launcher = app.clone().dispatcher(temporal.dispatcher()?);
///
/// // On each worker:
/// temporal.work(&app, std::thread::available_parallelism()?, Default::default())?;
/// # Ok::<(), batch_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Temporal {
    /// `HOST[:PORT]`, with TLS unless the host is this machine. `https://` or `http://` in front
    /// overrides that.
    pub address: String,
    /// By default `default`.
    pub namespace: String,
    /// By default `batch`. Each program needs one of its own.
    pub task_queue: String,
    /// Asks for TLS even to this machine, as each of the next three does.
    pub tls: bool,
    /// A PEM file of the authority that signed the server's certificate, in place of the system's.
    pub authority: Option<PathBuf>,
    /// The PEM files of a client certificate and of its private key.
    pub certificate_and_key: Option<(PathBuf, PathBuf)>,
    /// Is sent with each request.
    pub api_key: Option<Secret<String>>,
    /// How long to wait with no server or no worker. By default five minutes.
    pub wait: Duration,
    /// How long a worker may be silent before it loses its partitions. By default ten seconds, and
    /// at least two.
    pub heartbeat_timeout: Duration,
    /// How many partitions are queued or running at once, unless the job says. By default 256.
    pub capacity: NonZeroUsize,
}

impl Temporal {
    /// The server at this address, with the defaults.
    pub fn at(address: impl Into<String>) -> Self {
        Self {
            address: address.into(),
            namespace: "default".into(),
            task_queue: "batch".into(),
            tls: false,
            authority: None,
            certificate_and_key: None,
            api_key: None,
            wait: Duration::from_secs(300),
            heartbeat_timeout: Duration::from_secs(10),
            capacity: const { NonZeroUsize::new(256).unwrap() },
        }
    }

    /// What [`App::dispatcher`] needs to send partitions to the workers. It connects at the first one.
    pub fn dispatcher(&self) -> Result<impl Dispatcher + use<>> {
        Ok(Launcher::new(Server::new(self)?))
    }

    /// Runs partitions of the app's jobs, `threads` at a time, until `stop` is set. Those that are
    /// then running go back to the queue. This blocks.
    pub fn work(&self, app: &App, threads: NonZeroUsize, stop: Arc<AtomicBool>) -> Result<()> {
        crate::worker::run(&Server::new(self)?, app, threads, stop)
    }
}

pub(crate) fn usage(message: impl std::fmt::Display) -> batch_core::Error {
    batch_core::Error::with_kind(batch_core::ErrorKind::Usage, message)
}
