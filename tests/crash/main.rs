//! The example jobs under SIGKILL, full disks and failing servers.
#![cfg(unix)]

mod full_disk;
mod orders;
mod outages;
mod soak;
mod world;

use std::path::PathBuf;

use batch_tests::program::{Pairing, Program};

/// `BATCH_TEST_BINARY` names another build of the examples, such as a release build.
fn binary() -> PathBuf {
    let other = std::env::var_os("BATCH_TEST_BINARY");
    other.map_or(env!("CARGO_BIN_EXE_batch-examples").into(), PathBuf::from)
}

fn examples(pairing: Pairing) -> Program {
    Program::new(binary(), pairing)
}
