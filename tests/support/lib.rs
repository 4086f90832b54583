//! What the suites share.

pub mod block_format;
pub mod flat_store;
pub mod other_sql;
pub mod postgres;
pub mod process;
pub mod program;
pub mod soak;
pub mod temporal;

use std::path::{Path, PathBuf};

/// A public sample file, kept beside the checkout. Tests that call this are ignored by default.
pub fn public_data(relative: &str) -> PathBuf {
    let folder = std::env::var_os("BATCH_TEST_DATA").map_or_else(
        || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data"),
        PathBuf::from,
    );
    folder.join(relative)
}

/// Runs `scripts/test-servers` for one server, whose data is in `folder`.
fn control_server(folder: &Path, command: &str, server: &str) -> String {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/test-servers");
    let output = std::process::Command::new(script)
        .args([command, server])
        .env("BATCH_TEST_SERVERS", folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// How many random cases to try: `usual`, unless `BATCH_TEST_ROUNDS` asks for a longer run.
pub fn rounds(usual: u64) -> u64 {
    std::env::var("BATCH_TEST_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

#[cfg(doctest)]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}
