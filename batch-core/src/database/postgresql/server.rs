//! A PostgreSQL server, with advisory locks for instances.

use std::fmt;
use std::time::Duration;

use postgres::config::{SslMode, TargetSessionAttrs};
use postgres::error::Severity;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Config, SimpleQueryMessage};

use super::address::Address;
use super::connection::PostgresConnection;
use super::errors::explain;
use super::session::{CLOSE_TIMEOUT, Session};
use super::socket::{self, Connector, Cutter};
use super::{PostgresSyntax, tls};
use crate::database::driver::{Access, Cancellation, Driver, HeldLock, RawConnection, Syntax};
use crate::database::{Connection, Database};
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

/// The sessions that hold the lock of the name in `$1`.
pub(super) fn holders() -> String {
    format!(
        "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
         AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
         AND (classid::bigint << 32 | objid::bigint) = {}",
        PostgresSyntax::lock_id()
    )
}

fn stop_channel() -> String {
    format!("'batch_stop_' || to_hex({})", PostgresSyntax::lock_id())
}

struct Server {
    address: Address,
    config: Config,
    uses_tls: bool,
}

pub(in crate::database) fn open(address: &str) -> Result<Database> {
    let address = Address::parse(address.trim(), |name| std::env::var(name).ok())?;
    let mut config = address.config()?;
    config.ssl_mode(tls::mode(&address)?).notice_callback(|notice| {
        match notice.parsed_severity() {
            Some(Severity::Warning) => tracing::warn!("PostgreSQL: {}", notice.message()),
            _ => tracing::debug!("PostgreSQL: {}", notice.message()),
        }
    });
    let uses_tls = config.get_ssl_mode() != SslMode::Disable;
    socket::lend_plain_sockets(&mut config);
    Ok(Database::new(Server { address, config, uses_tls }))
}

impl Server {
    fn session(&self, access: Access, cancellation: &Cancellation) -> Result<Session> {
        let session = self.open(access, cancellation);
        session.map_err(|error| error.context(format_args!("cannot connect to {self}")))
    }

    fn open(&self, access: Access, cancellation: &Cancellation) -> Result<Session> {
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
        let session = Session::open(&config, connector, cancellation)?;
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

impl Driver for Server {
    fn syntax(&self) -> &dyn Syntax {
        &PostgresSyntax
    }

    fn identity(&self) -> String {
        // The options can choose a schema.
        format!("{self} {}", self.address.get("options").unwrap_or_default())
    }

    fn connect(
        &self,
        access: Access,
        cancellation: &Cancellation,
    ) -> Result<Box<dyn RawConnection>> {
        let driver = PostgresConnection::new(self.session(access, cancellation)?, access);
        if access == Access::Read {
            driver.execute_batch("SET default_transaction_read_only = on")?;
        }
        Ok(Box::new(driver))
    }

    fn try_lock(
        &self,
        key: &str,
        cancellation: &Cancellation,
    ) -> Result<Option<Box<dyn HeldLock>>> {
        let session = self.session(Access::Write, cancellation)?;
        let take = |client: &mut postgres::Client| {
            let sql = format!(
                "SELECT pg_try_advisory_lock({}), {}",
                PostgresSyntax::lock_id(),
                stop_channel()
            );
            let row = client.query_one(&sql, &[&key])?;
            let is_taken = row.get(0);
            if is_taken {
                client.batch_execute(&format!("LISTEN {}", row.get::<_, &str>(1)))?;
            }
            Ok(is_taken)
        };
        let is_taken = take(&mut *session.call(LONGEST_SILENCE)?);
        let is_taken: bool = is_taken.map_err(|error| session.blame_stop(explain(error)))?;
        session.cancel_on(cancellation.for_lock());
        Ok(is_taken.then(|| Box::new(SessionLock(session)) as _))
    }

    fn is_locked(&self, key: &str, through: &Connection) -> Result<bool> {
        Ok(!through.query::<i64>(&holders(), key)?.is_empty())
    }

    fn request_stop(&self, key: &str) -> Result<()> {
        let sql = format!("SELECT pg_notify({}, '')", stop_channel());
        let session = self.session(Access::Write, &Cancellation::default())?;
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
