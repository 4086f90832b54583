//! PostgreSQL: a server, with advisory locks for instances.

mod address;
mod driver;
mod errors;
mod fragile;
mod read;
mod session;
mod socket;
mod tls;
pub(crate) mod write;

use std::fmt;
use std::time::Duration;

use address::Address;
pub(crate) use driver::PostgresDriver;
pub(crate) use errors::explain;
use postgres::config::{SslMode, TargetSessionAttrs};
use postgres::error::Severity;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Config, SimpleQueryMessage};
pub(crate) use read::EPOCH;
use session::{CLOSE_TIMEOUT, Session};
use socket::{Connector, Cutter};

use super::driver::{Access, Backend, Driver, HeldLock};
use super::{Dialect, Grace, Interrupt};
use crate::{Error, Result};

/// Without keepalives the server holds a dead host's locks for two hours. Without a synchronous
/// commit, a step reported complete could be lost.
const SETTINGS: &str = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SELECT set_config('tcp_user_timeout', '60000', false) WHERE current_setting('tcp_user_timeout', true) = '0';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET client_min_messages = warning";

/// Marks the session, after saying whether another client has. A pooler in session mode resets it.
const MARK: &str =
    "SELECT coalesce(current_setting('batch.session', true), ''); SET batch.session = 'taken'";

/// The schema in which the search path finds the `_batch_` tables, or else would create them.
/// `to_regclass` can answer from a cache that misses a table made while this session waited for a lock.
const OWN_SCHEMA: &str = "coalesce(
    (SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE c.relname = '_batch_schema' AND n.nspname = ANY (current_schemas(false))
     ORDER BY array_position(current_schemas(false), n.nspname) LIMIT 1),
    current_schema())";

/// The advisory lock for the name in `$1`. Repositories in different schemas do not share locks.
fn lock() -> String {
    format!("hashtextextended(concat('batch-core/', {OWN_SCHEMA}, '/', $1::text), 0)")
}

/// The sessions that hold that lock.
fn holders() -> String {
    format!(
        "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
         AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
         AND (classid::bigint << 32 | objid::bigint) = {}",
        lock()
    )
}

fn stop_channel() -> String {
    format!("'batch_stop_' || to_hex({})", lock())
}

pub(super) struct Server {
    address: Address,
    config: Config,
    uses_tls: bool,
}

impl Server {
    pub fn at(location: &str) -> Result<Self> {
        let address = Address::parse(location, |name| std::env::var(name).ok())?;
        let mut config = address.config()?;
        config.ssl_mode(tls::mode(&address)?).notice_callback(|notice| {
            match notice.parsed_severity() {
                Some(Severity::Warning) => tracing::warn!("PostgreSQL: {}", notice.message()),
                _ => tracing::debug!("PostgreSQL: {}", notice.message()),
            }
        });
        let uses_tls = config.get_ssl_mode() != SslMode::Disable;
        socket::lend_plain_sockets(&mut config);
        Ok(Self { address, config, uses_tls })
    }

    fn session(&self, access: Access, interrupt: &Interrupt) -> Result<Session> {
        let session = self.open(access, interrupt);
        session.map_err(|error| error.context(format_args!("cannot connect to {self}")))
    }

    fn open(&self, access: Access, interrupt: &Interrupt) -> Result<Session> {
        let mut config = self.config.clone();
        // After a failover, the first host of a list may be back as a standby.
        if access == Access::Write
            && config.get_hosts().len() > 1
            && self.address.get("target_session_attrs").is_none()
            && !self.address.has_default_host()
        {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let tls = self.uses_tls.then(|| tls::connector(&self.address)).transpose()?;
        let connector = Connector { tls, cutter: Cutter::default(), lingers: false };
        let session = Session::open(&config, connector, interrupt)?;
        let replies = session.call(LONGEST_SILENCE)?.simple_query(&format!("{MARK}; {SETTINGS}"));
        let replies = replies.map_err(|error| session.blame_stop(explain(error)))?;
        let mark = replies.iter().find_map(|reply| match reply {
            SimpleQueryMessage::Row(row) => row.get(0),
            _ => None,
        });
        if mark == Some("taken") {
            return Err(Error::new(
                "a pooler shares one session among its clients, which mixes up their locks and prepared \
                 statements. Connect directly, or set the pooler to session mode",
            ));
        }
        Ok(session)
    }
}

impl Backend for Server {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn identity(&self) -> String {
        // The options can choose a schema.
        format!("{self} {}", self.address.get("options").unwrap_or_default())
    }

    fn exists(&self) -> bool {
        true
    }

    fn connect(&self, access: Access, interrupt: &Interrupt) -> Result<Box<dyn Driver>> {
        let driver = PostgresDriver::new(self.session(access, interrupt)?, access);
        if access == Access::Read {
            driver.execute_batch("SET default_transaction_read_only = on")?;
        }
        Ok(Box::new(driver))
    }

    fn try_lock(&self, key: &str, interrupt: &Interrupt) -> Result<Option<Box<dyn HeldLock>>> {
        let session = self.session(Access::Write, interrupt)?;
        let take = |client: &mut postgres::Client| {
            let sql = format!("SELECT pg_try_advisory_lock({}), {}", lock(), stop_channel());
            let row = client.query_one(&sql, &[&key])?;
            let is_taken = row.get(0);
            if is_taken {
                client.batch_execute(&format!("LISTEN {}", row.get::<_, &str>(1)))?;
            }
            Ok(is_taken)
        };
        let is_taken = take(&mut *session.call(LONGEST_SILENCE)?);
        let is_taken: bool = is_taken.map_err(|error| session.blame_stop(explain(error)))?;
        // The lock is needed until the stop is recorded.
        session.interrupt_on(interrupt.with_grace(Grace::Long));
        Ok(is_taken.then(|| Box::new(SessionLock(session)) as _))
    }

    fn is_locked(&self, key: &str, through: &super::Connection) -> Result<bool> {
        Ok(!through.query::<i64>(&holders(), key)?.is_empty())
    }

    fn request_stop(&self, key: &str) -> Result<()> {
        let sql = format!("SELECT pg_notify({}, '')", stop_channel());
        let session = self.session(Access::Write, &Interrupt::default())?;
        session.call(LONGEST_SILENCE)?.execute(&sql, &[&key]).map(drop).map_err(explain)
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

/// A session that does nothing but hold a lock and listen for a stop.
struct SessionLock(Session);

/// The time-out of a statement that waits for nothing.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

impl HeldLock for SessionLock {
    fn poll(&mut self) -> Result<bool> {
        let mut client = self.0.call(LONGEST_SILENCE)?;
        let notified =
            client.batch_execute("").and_then(|()| client.notifications().iter().count());
        notified.map(|count| count > 0).map_err(|error| {
            Error::transient(explain(error)).context("lost the connection that held the lock")
        })
    }
}

impl Drop for SessionLock {
    fn drop(&mut self) {
        // Closing frees the lock too, but only a moment after this returns.
        if let Ok(mut client) = self.0.call(CLOSE_TIMEOUT) {
            _ = client.batch_execute("SELECT pg_advisory_unlock_all()");
        }
    }
}
