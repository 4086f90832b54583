//! How long `cargo check` takes after one edit to a job of fifty steps.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::race::{Bench, time, timed};

pub fn fifty_steps(bench: &Bench) -> Result<()> {
    let (folder, workspace) = (bench.scratch()?, Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let manifest = format!(
        "[package]\nname = \"fifty\"\nedition = \"2024\"\n[[bin]]\nname = \"fifty\"\npath = \"main.rs\"\n[workspace]\n\
         [dependencies]\nbatch-core = {{ path = {:?} }}\n",
        workspace.join("batch-core")
    );
    std::fs::write(folder.path().join("Cargo.toml"), manifest)?;
    std::fs::copy(workspace.join("Cargo.lock"), folder.path().join("Cargo.lock"))?;
    let cargo = |command, edit| {
        std::fs::write(folder.path().join("main.rs"), program(edit))?;
        timed(
            Command::new(env!("CARGO"))
                .arg(command)
                .current_dir(&folder)
                .env("CARGO_TARGET_DIR", folder.path().join("target")),
        )
    };
    println!("| work | target | measured |\n| --- | --- | --: |");
    println!(
        "| the first `cargo build` of a 50-step job, with default features | | {} |",
        time(cargo("build", 0)?)
    );
    cargo("check", 0)?;
    let mut checks =
        (1..=bench.runs).map(|edit| cargo("check", edit)).collect::<Result<Vec<_>>>()?;
    checks.sort_by(f64::total_cmp);
    println!("| `cargo check` after one edit | under 2 s | {} |", time(checks[checks.len() / 2]));
    Ok(())
}

/// Half the steps are tasklets, and half are chunk steps with a processor of their own.
fn program(edit: usize) -> String {
    let (mut steps, mut body) = (String::new(), String::new());
    for n in 0..25 {
        steps += &format!(
            "#[step] fn name{n}(day: Date) -> PathBuf {{ format!(\"{{day}}-{n}.txt\").into() }}
             #[processor(pure)] fn trim{n}(line: String) -> (String,) {{ (line.trim().into(),) }}
             #[step] fn load{n}(file: &Path) -> impl ChunkStep {{
                 read(Lines::from(file)).skip(3, when!(_)).process(trim{n}::with()).write(Table::new(\"t{n}\"))
             }}\n"
        );
        body += &format!(
            "let file = name{n}(day)?; if load{n}(&file)?.skipped > {} {{ return Ok(()); }}\n",
            if n == 7 { edit } else { 0 }
        );
    }
    format!(
        "use batch_core::prelude::*;\n{steps}#[job] fn fifty(day: Date) -> JobResult {{\n{body}Ok(()) }}\n\
         fn main() -> ExitCode {{ App::new().job::<fifty>().run() }}\n"
    )
}
