//! The steps. `task` and `import` are `work` and `load` after a rename.

use batch_core::Result;
pub use batch_core::prelude::*;

pub use crate::world::Keep;
use crate::world::{rows, world};

#[step]
pub fn work(label: &str) -> Result<()> {
    world().act(label.to_owned())
}

#[step]
pub fn task(label: &str) -> Result<()> {
    world().act(label.to_owned())
}

#[reader]
fn rows_of(label: &str) -> Vec<String> {
    rows(label)
}

#[writer]
fn act(row: &String) -> Result<()> {
    world().act(row.clone())
}

#[step(chunk = 1)]
pub fn load(label: &str) -> impl ChunkStep {
    read(rows_of::with(label)).write(act::with())
}

#[step(chunk = 1)]
pub fn import(label: &str) -> impl ChunkStep {
    read(rows_of::with(label)).write(act::with())
}

#[step]
pub fn ticket() -> u64 {
    world().draw()
}

#[step(rerun)]
pub fn decide() -> bool {
    world().decision
}

#[step]
pub fn alert() {
    world().alerts += 1;
}
