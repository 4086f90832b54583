//! Runs generated bodies as jobs and as plain Rust, breaks them off, changes them and restarts them.
//!
//! `BATCH_TEST_ROUNDS=1000` makes a hundred bodies, and tries each more often.

mod graph;
mod restarts;
mod scenario;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The tests share one world.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How often each body is tried.
fn tries(least: u64) -> u64 {
    let rounds = std::env::var("BATCH_TEST_ROUNDS").map_or(0, |rounds| rounds.parse().unwrap());
    least * (1 + rounds / 500)
}
