//! What the bodies act on. There is one world, so one scenario runs at a time.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, MutexGuard};

use batch_core::{Error, ErrorKind, Result};

#[derive(Default)]
pub struct World {
    pub effects: Vec<String>,
    /// The effects that fail.
    pub broken: BTreeSet<String>,
    /// The effect before which the job is stopped, which no route can catch.
    pub stop: Option<String>,
    /// What the `rerun` step `decide` answers.
    pub decision: bool,
    pub alerts: usize,
    pub tickets_drawn: u64,
    /// Each call of `ticket`, with an answer that it has had.
    pub tickets_kept: BTreeSet<(String, u64)>,
}

pub fn world() -> MutexGuard<'static, World> {
    static WORLD: LazyLock<Mutex<World>> = LazyLock::new(Mutex::default);
    WORLD.lock().unwrap()
}

impl World {
    pub fn act(&mut self, effect: String) -> Result<()> {
        if self.stop.as_ref() == Some(&effect) {
            return Err(Error::with_kind(ErrorKind::Stopped, "stopped"));
        }
        if self.broken.contains(&effect) {
            return Err(Error::new(format!("<{effect}> is broken")));
        }
        self.effects.push(effect);
        Ok(())
    }

    pub fn draw(&mut self) -> u64 {
        self.tickets_drawn += 1;
        self.tickets_drawn
    }
}

/// The effects of a chunk step, each a commit of its own.
pub fn rows(label: &str) -> Vec<String> {
    vec![format!("{label}, row 1"), format!("{label}, row 2")]
}

/// A body may call methods, and so can tell the world which answer it got.
pub trait Keep {
    fn keep(self, call: String);
}

impl Keep for u64 {
    fn keep(self, call: String) {
        world().tickets_kept.insert((call, self));
    }
}
