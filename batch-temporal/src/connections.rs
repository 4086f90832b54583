//! The launcher's connections to the server, of which it opens as many as its partitions need.

use std::sync::{Arc, Mutex};

use temporalio_client::Client;
use tokio::sync::OnceCell;

use crate::outage::locked;

/// Each partition keeps a request open while it waits. A proxy may allow as few as 100 at once on a
/// connection, and any more would queue behind those that wait.
const PARTITIONS_PER_CONNECTION: usize = 64;

/// It is made at its first use. A partition has its place on it for as long as it keeps this.
pub(crate) type Connection = Arc<OnceCell<Client>>;

#[derive(Default)]
pub(crate) struct Connections(Mutex<Vec<Connection>>);

impl Connections {
    pub fn with_room(&self) -> Connection {
        let mut all = locked(&self.0);
        let has_room = |open: &&Connection| Arc::strong_count(open) <= PARTITIONS_PER_CONNECTION;
        let found = all.iter().find(has_room).cloned();
        found.unwrap_or_else(|| all.push_mut(Connection::default()).clone())
    }
}
