//! Times jobs against plain loops, each in a process of its own, and prints tables in Markdown.
//!
//!     cargo run --release -p batch-benches -- [--rows N] [--runs N] [GROUP…]
//!
//! The rows about PostgreSQL need `BATCH_TEST_POSTGRES`, as `scripts/test-servers start` sets it.

mod connectors;
mod inputs;
mod jobs;
mod operations;
mod plain;
mod race;
mod rebuild;
mod targets;
mod untuned;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use race::Bench;

type Group = fn(&Bench) -> Result<()>;

const GROUPS: [(&str, Group); 9] = [
    ("headline", targets::headline),
    ("variations", targets::variations),
    ("threads", targets::threads),
    ("readers", connectors::readers),
    ("writers", connectors::writers),
    ("postgres", connectors::postgres),
    ("untuned", untuned::inputs),
    ("operations", operations::all),
    ("rebuild", rebuild::fifty_steps),
];

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Ok(role) = std::env::var(race::ROLE) else {
        return measure(&arguments).map(|()| ExitCode::SUCCESS);
    };
    let status = match role.as_str() {
        "command" => jobs::app().run(),
        "library" => jobs::through_library(&arguments).map(|()| ExitCode::SUCCESS)?,
        _ => plain::run(&arguments).map(|()| ExitCode::SUCCESS)?,
    };
    race::leave_peak_memory()?;
    Ok(status)
}

fn measure(arguments: &[String]) -> Result<()> {
    let (mut rows, mut runs, mut chosen) = (2_000_000, 3, Vec::new());
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--rows" => rows = arguments.next().context("--rows needs a number")?.parse()?,
            "--runs" => runs = arguments.next().context("--runs needs a number")?.parse()?,
            name if GROUPS.iter().any(|(group, _)| *group == name) => chosen.push(name),
            other => bail!("`{other}` is not one of {}", GROUPS.map(|(name, _)| name).join(", ")),
        }
    }
    let bench = Bench::new(rows, runs)?;
    for (name, group) in
        GROUPS.iter().filter(|(name, _)| chosen.is_empty() || chosen.contains(name))
    {
        println!("\n## {name}\n");
        group(&bench)?;
    }
    Ok(())
}
