//! Starting and stopping.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;

use jiff::Timestamp;
use tokio::sync::oneshot;

use super::guard::Guard;
use super::{connection, routes};
use crate::schedule::Supervisor;
use crate::{App, Error, Result, Scheduler, Secret, Since};

/// What the `serve` command runs, for a program that starts it from Rust.
///
/// ```
/// use batch_core::Server;
/// use batch_core::prelude::*;
///
/// let app = App::new().repository(Database::in_memory());
/// let serving = Server::new(app).listen("127.0.0.1:0".parse()?).start()?;
/// println!("http://{}/?token={}", serving.address(), serving.token().expose());
/// serving.shut_down();
/// # Ok::<(), batch_core::BoxError>(())
/// ```
#[must_use = "a server does nothing until it is started"]
pub struct Server {
    app: App,
    address: SocketAddr,
    token: Option<Secret<String>>,
    hosts: Vec<String>,
    backfill: Option<(Since, Option<String>)>,
}

impl Server {
    /// A server for this app's jobs, on 127.0.0.1:8080, with a token that it makes up.
    pub fn new(app: App) -> Self {
        Self {
            app,
            address: (Ipv4Addr::LOCALHOST, 8080).into(),
            token: None,
            hosts: Vec::new(),
            backfill: None,
        }
    }

    /// Sets the address. Any but a loopback address needs a [`token`](Self::token).
    pub fn listen(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    /// Sets the token: at least 16 printable ASCII characters.
    pub fn token(self, token: Secret<String>) -> Self {
        Self { token: Some(token), ..self }
    }

    /// Has a server on loopback answer to this host name too, as a proxy in front of it needs.
    /// Under that name `/metrics` needs the token.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// See [`Scheduler::backfill`].
    pub fn backfill(self, since: Since, job: Option<&str>) -> Self {
        Self { backfill: Some((since, job.map(str::to_owned))), ..self }
    }

    /// Starts to listen and to run the schedules, on threads of its own.
    ///
    /// This blocks on the repository, so an async program calls it in `spawn_blocking`.
    pub fn start(self) -> Result<Serving> {
        let token = Guard::token_for(self.address, self.token)?;
        let listener = TcpListener::bind(self.address).map_err(|error| {
            Error::from(error)
                .context(format_args!("cannot listen on {}", self.address))
                .advise("Choose another address with --listen")
        })?;
        let address = listener.local_addr()?;
        let mut scheduler = Scheduler::open(&self.app, Timestamp::now())?;
        if let Some((since, job)) = self.backfill {
            scheduler.backfill(since, job.as_deref())?;
        }
        let supervisor = scheduler.supervisor.clone();
        let router = routes::router(supervisor.clone(), Guard::new(address, &token, self.hosts))?;
        let (listening, closed) = oneshot::channel();
        let threads = vec![connection::listen(listener, router, closed)?];
        let mut serving =
            Serving { address, token, supervisor, listening: Some(listening), threads };
        serving.threads.extend(scheduler.spawn()?);
        Ok(serving)
    }
}

/// A server that has started. Dropping it shuts it down.
#[must_use = "dropping it shuts the server down"]
pub struct Serving {
    address: SocketAddr,
    token: Secret<String>,
    supervisor: Arc<Supervisor>,
    listening: Option<oneshot::Sender<()>>,
    threads: Vec<JoinHandle<()>>,
}

impl Serving {
    /// Where it listens, with the port that the system chose if it was given port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The token that was given or made up.
    pub fn token(&self) -> &Secret<String> {
        &self.token
    }

    /// Stops the jobs that this server is running and waits for them. The next start resumes them.
    pub fn shut_down(self) {}
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.supervisor.shut_down();
        self.listening = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
