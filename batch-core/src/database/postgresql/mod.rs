//! PostgreSQL: a server, with advisory locks for instances.

mod address;
mod driver;
mod errors;
mod read;
mod tls;
pub(crate) mod write;

use std::fmt;
use std::time::Duration;

use address::Address;
pub(crate) use driver::PostgresDriver;
pub(crate) use errors::explain;
use postgres::config::SslMode;
use postgres::error::Severity;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, Config, NoTls};
pub(crate) use read::EPOCH;

use super::Dialect;
use super::driver::{Access, Backend, Driver, HeldLock};
use crate::{Error, ErrorKind, Result};

/// Without keepalives the server holds a dead host's locks for two hours. Without a synchronous
/// commit, a step reported complete could be lost.
const SETTINGS: &str = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SELECT set_config('tcp_user_timeout', '60000', false) WHERE current_setting('tcp_user_timeout', true) = '0';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET client_min_messages = warning";

/// The advisory lock for the name in `$1`. Repositories in different schemas do not share locks.
const LOCK: &str = "hashtextextended(concat('batch-core/', current_schema(), '/', $1::text), 0)";

/// The sessions that hold that lock.
fn holders() -> String {
    format!(
        "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
         AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
         AND (classid::bigint << 32 | objid::bigint) = {LOCK}"
    )
}

fn stop_channel() -> String {
    format!("'batch_stop_' || to_hex({LOCK})")
}

pub(super) struct Server {
    address: Address,
    config: Config,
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
        Ok(Self { address, config })
    }

    fn client(&self) -> Result<Client> {
        self.open().map_err(|error| error.context(format_args!("cannot connect to {self}")))
    }

    fn open(&self) -> Result<Client> {
        let connected = match self.config.get_ssl_mode() {
            SslMode::Disable => self.config.connect(NoTls),
            _ => self.config.connect(tls::connector(&self.address)?),
        };
        let mut client = connected.map_err(errors::explain_connecting)?;
        client.batch_execute(SETTINGS).map_err(explain)?;
        Ok(client)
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

    fn connect(&self, access: Access) -> Result<Box<dyn Driver>> {
        let driver = PostgresDriver::new(self.client()?);
        if access == Access::Read {
            driver.execute_batch("SET default_transaction_read_only = on")?;
        }
        Ok(Box::new(driver))
    }

    fn try_lock(&self, key: &str) -> Result<Option<Box<dyn HeldLock>>> {
        let mut client = self.client()?;
        let sql = format!("SELECT pg_try_advisory_lock({LOCK}), {}", stop_channel());
        let row = client.query_one(&sql, &[&key]).map_err(explain)?;
        if !row.get::<_, bool>(0) {
            return Ok(None);
        }
        client.batch_execute(&format!("LISTEN {}", row.get::<_, &str>(1))).map_err(explain)?;
        Ok(Some(Box::new(SessionLock(client))))
    }

    fn is_locked(&self, key: &str, through: &super::Connection) -> Result<bool> {
        Ok(!through.query::<i64>(&holders(), key)?.is_empty())
    }

    fn request_stop(&self, key: &str) -> Result<()> {
        let sql = format!("SELECT pg_notify({}, '')", stop_channel());
        self.client()?.execute(&sql, &[&key]).map(drop).map_err(explain)
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

/// A session that does nothing but hold a lock and listen for a stop.
struct SessionLock(Client);

const LONGEST_SILENCE: Duration = Duration::from_secs(30);

impl HeldLock for SessionLock {
    fn poll(&mut self) -> Result<bool> {
        let notified =
            self.0.is_valid(LONGEST_SILENCE).and_then(|()| self.0.notifications().iter().count());
        notified.map(|count| count > 0).map_err(|error| {
            Error::with_kind(ErrorKind::Transient, explain(error))
                .context("lost the connection that held the lock")
        })
    }
}

impl Drop for SessionLock {
    fn drop(&mut self) {
        // Closing frees the lock too, but only a moment after this returns.
        _ = self.0.batch_execute("SELECT pg_advisory_unlock_all()");
    }
}
