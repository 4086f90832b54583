//! Fresh PostgreSQL databases, on the servers that `scripts/test-servers` starts.

use batch_core::database::Database;
use tempfile::TempDir;

/// An empty database, which is dropped with this value.
pub struct TestDatabase {
    server: Database,
    name: String,
    url: String,
}

impl TestDatabase {
    /// On the server that `BATCH_TEST_POSTGRES` names. Tests that call this are ignored by default.
    pub fn create() -> Self {
        let url = std::env::var("BATCH_TEST_POSTGRES");
        Self::on(&url.expect("run `eval \"$(scripts/test-servers start)\"` first"))
    }

    fn on(server_url: &str) -> Self {
        let server: Database = server_url.parse().unwrap();
        let name = format!("test_{:016x}", fastrand::u64(..));
        server.connect().unwrap().execute_batch(&format!("CREATE DATABASE {name}")).unwrap();
        let url = format!("{}/{name}", server_url.rsplit_once('/').unwrap().0);
        Self { server, name, url }
    }

    /// With its password, for a command line.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn database(&self) -> Database {
        self.url.parse().unwrap()
    }

    /// Ends every session on this database, and returns how many there were.
    pub fn kill_connections(&self) -> u64 {
        let sql = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1";
        self.server.connect().unwrap().execute(sql, &self.name).unwrap()
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        // The server may be gone, and takes its databases with it.
        let sql = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        _ = self.server.connect().and_then(|connection| connection.execute_batch(&sql));
    }
}

/// A server for one test alone, which may therefore crash it.
pub struct OwnServer {
    folder: TempDir,
    url: String,
}

impl OwnServer {
    pub fn start() -> Self {
        let folder = TempDir::with_prefix("batch-server-").unwrap();
        let exports = crate::control_server(folder.path(), "start", "postgres");
        let url = exports.lines().find_map(|line| line.strip_prefix("export BATCH_TEST_POSTGRES="));
        Self { url: url.unwrap().to_owned(), folder }
    }

    pub fn create_database(&self) -> TestDatabase {
        TestDatabase::on(&self.url)
    }

    /// Stops it with no chance to tidy up, and waits until it has recovered.
    pub fn crash_and_restart(&self) {
        crate::control_server(self.folder.path(), "restart", "postgres");
    }

    /// Its host and port.
    pub fn address(&self) -> &str {
        self.url.rsplit_once('@').unwrap().1.split_once('/').unwrap().0
    }

    /// Starts `standby` or `pgbouncer` beside it, and returns the host and port of that.
    pub fn start_beside(&self, server: &str) -> String {
        let export = crate::control_server(self.folder.path(), "start", server);
        export.trim().split_once('=').unwrap().1.to_owned()
    }

    /// Crashes it, and brings it back as a standby that follows nobody.
    pub fn demote(&self) {
        std::fs::write(self.folder.path().join("postgres/data/standby.signal"), "").unwrap();
        self.crash_and_restart();
    }

    /// Crashes it for good.
    pub fn destroy(&self) {
        crate::control_server(self.folder.path(), "stop", "postgres");
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        for server in ["pgbouncer", "standby", "postgres"] {
            crate::control_server(self.folder.path(), "stop", server);
        }
    }
}
