//! A session whose every call can be ended: by asking the server to cancel it, and failing that, by
//! cutting the socket. One thread watches all the sessions of the process.

use std::cell::{RefCell, RefMut};
use std::ops::{Deref, DerefMut};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use postgres::{CancelToken, Client, Config};

use super::errors::explain_connecting;
use super::socket::{Connector, Cutter};
use crate::database::driver::Cancellation;
use crate::threads::{self, locked};
use crate::{Error, ErrorKind, Result};

const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// How long the server has to act on a request to cancel.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(500);
pub(super) const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

static WATCHED: Mutex<Vec<Weak<Mutex<Watch>>>> = Mutex::new(Vec::new());

pub(super) struct Session {
    // Declared first, so that it is watched while it closes.
    client: RefCell<Client>,
    watch: Arc<Mutex<Watch>>,
}

struct Watch {
    cancellation: Cancellation,
    token: CancelToken,
    connector: Connector,
    /// When the call in hand began, and how long it may last even without a stop.
    call: Option<(Instant, Duration)>,
    overdue_since: Option<Instant>,
    cancelling: Option<(JoinHandle<()>, Cutter)>,
    was_stopped: bool,
}

impl Session {
    pub fn open(
        config: &Config,
        connector: Connector,
        cancellation: &Cancellation,
    ) -> Result<Self> {
        let client = connect(config, &connector, cancellation)?;
        let watch = Arc::new(Mutex::new(Watch {
            cancellation: cancellation.clone(),
            token: client.cancel_token(),
            connector,
            call: None,
            overdue_since: None,
            cancelling: None,
            was_stopped: false,
        }));
        let mut watched = locked(&WATCHED);
        if watched.is_empty() {
            threads::builder("batch-cancel").spawn(watch_while_any_is_open)?;
        }
        watched.push(Arc::downgrade(&watch));
        Ok(Self { client: client.into(), watch })
    }

    pub fn cancel_on(&self, cancellation: Cancellation) {
        locked(&self.watch).cancellation = cancellation;
    }

    /// The client, for a call that ends on a stop, or after `timeout`.
    pub fn call(&self, timeout: Duration) -> Result<Call<'_>> {
        let client = self.client.try_borrow_mut().map_err(|_| {
            Error::new("the transaction cannot be used inside its own `postgres` call. Use the client there")
        })?;
        locked(&self.watch).begin(timeout);
        Ok(Call { client, watch: &self.watch })
    }

    /// The server reports a cancelled statement as it does any other failure.
    pub fn blame_stop(&self, error: Error) -> Error {
        let is_stop = error.record().is_none() && locked(&self.watch).was_stopped;
        if is_stop { Error::stopped() } else { error }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // The client waits for the replies that are still owed to it.
        locked(&self.watch).begin(CLOSE_TIMEOUT);
    }
}

/// The client, which is watched for as long as it is borrowed.
pub(super) struct Call<'a> {
    client: RefMut<'a, Client>,
    watch: &'a Mutex<Watch>,
}

impl Deref for Call<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        locked(self.watch).call = None;
    }
}

impl Watch {
    fn begin(&mut self, timeout: Duration) {
        (self.call, self.overdue_since) = (Some((Instant::now(), timeout)), None);
    }

    fn look(&mut self) {
        let Some((start, timeout)) = self.call else { return };
        let is_stopped = self.cancellation.is_due(start.elapsed());
        if !is_stopped && start.elapsed() < timeout {
            return;
        }
        self.was_stopped |= is_stopped;
        // Asked again and again, since a request that comes between two statements does nothing.
        if self.cancelling.as_ref().is_none_or(|(thread, _)| thread.is_finished()) {
            let token = self.token.clone();
            let cutter = Cutter::default();
            let connector =
                Connector { cutter: cutter.clone(), lingers: true, ..self.connector.clone() };
            let cancel = move || drop(token.cancel_query(connector));
            self.cancelling = threads::builder("batch-cancel").spawn(cancel).ok().zip(Some(cutter));
        }
        let overdue = self.overdue_since.get_or_insert_with(Instant::now).elapsed();
        if overdue > CANCEL_TIMEOUT || self.cancellation.is_stuck() && overdue >= WATCH_INTERVAL {
            if is_stopped {
                self.cancellation.note_stuck();
            }
            self.connector.cutter.cut();
            self.cancelling.iter().for_each(|(_, cutter)| cutter.cut());
        }
    }
}

fn watch_while_any_is_open() {
    loop {
        std::thread::sleep(WATCH_INTERVAL);
        let mut watched = locked(&WATCHED);
        watched.retain(|watch| watch.upgrade().map(|watch| locked(&watch).look()).is_some());
        if watched.is_empty() {
            return;
        }
    }
}

/// On a thread that can be left behind: the driver's own time-out covers neither the look-up of the
/// host nor the login.
fn connect(config: &Config, connector: &Connector, cancellation: &Cancellation) -> Result<Client> {
    let hosts = config.get_hosts().len().max(config.get_hostaddrs().len()) as u32;
    // Each host has that time to accept the connection, and as much again for the rest.
    let timeout = config.get_connect_timeout().map(|each| each.saturating_mul(2 * hosts));
    let (sender, receiver) = channel();
    let (config, tls) = (config.clone(), connector.clone());
    threads::builder("batch-connect").spawn(move || drop(sender.send(config.connect(tls))))?;
    let start = Instant::now();
    let error = loop {
        match receiver.recv_timeout(WATCH_INTERVAL) {
            Ok(connected) => return connected.map_err(explain_connecting),
            Err(RecvTimeoutError::Disconnected) => break Error::new("the driver panicked"),
            _ if cancellation.is_due(start.elapsed()) => {
                cancellation.note_stuck();
                break Error::stopped();
            }
            _ if timeout.is_some_and(|timeout| start.elapsed() > timeout) => {
                break Error::with_kind(ErrorKind::Transient, "the server does not answer");
            }
            _ => {}
        }
    };
    connector.cutter.cut();
    Err(error)
}
