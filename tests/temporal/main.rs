//! Partitions on Temporal, with real servers, processes and signals:
//!
//! ```text
//! eval "$(scripts/test-servers start)"
//! cargo test -p batch-examples --features temporal --test temporal -- --include-ignored
//! ```

mod cluster;
mod faults;
mod hand_backs;
mod mistakes;
mod operating;
mod orders;
mod proxies;
mod tls;
