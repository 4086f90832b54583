//! The reference jobs against their targets.

use std::path::Path;

use anyhow::Result;
use batch_core::database::Database;
use batch_examples::orders::Order;

use crate::inputs::order;
use crate::plain;
use crate::race::{Bench, Contender, child};

pub fn import<'a>(input: &str, more: &[&str]) -> Contender<'a> {
    Contender::job(&[&["import-orders", "--input", input], more].concat())
}

pub fn convert<'a>(input: &str, more: &[&str]) -> Contender<'a> {
    Contender::job(&[&["convert-orders", "--input", input, "--output", "out.jsonl"], more].concat())
}

pub fn headline(bench: &Bench) -> Result<()> {
    let input = &bench.orders("csv")?;
    let (loop_in, loop_out) =
        (Contender::plain(&["import", input]), Contender::plain(&["convert", input, "out.jsonl"]));
    bench.heading("plain loop");
    bench.race("`import-orders` into SQLite", "2×", &loop_in, &import(input, &[]))?;
    bench.race(
        "the same, launched from Rust",
        "2×",
        &loop_in,
        &Contender::child("library", &[input]),
    )?;
    bench.race(
        "the same, with skipping on",
        "2×",
        &loop_in,
        &import(input, &["--max-skips", "10"]),
    )?;
    bench.race(
        "the same, without `pure`",
        "1.2×",
        &loop_in,
        &Contender::job(&["import-impure", "--path", input]),
    )?;
    bench.race("`convert-orders` to JSON Lines", "1.8×", &loop_out, &convert(input, &[]))?;
    bench.race(
        "the same, launched from Rust",
        "1.8×",
        &loop_out,
        &Contender::child("library", &[input, "out.jsonl"]),
    )
}

pub fn variations(bench: &Bench) -> Result<()> {
    let input = &bench.orders("csv")?;
    bench.heading("usual run");
    bench.race(
        "`import-orders --chunk 10`",
        "0.67×",
        &import(input, &[]),
        &import(input, &["--chunk", "10"]),
    )?;
    bench.race(
        "`convert-orders --chunk 10`",
        "0.67×",
        &convert(input, &[]),
        &convert(input, &["--chunk", "10"]),
    )?;

    let rows = bench.rows;
    let take_ids = |folder: &Path| {
        let taken = (1000..=rows as i64).step_by(1000).filter(|id| order(*id).quantity > 0);
        let taken: Vec<_> = taken.map(|id| format!("({id})")).collect();
        let sql = format!("{}; INSERT INTO orders (id) VALUES {}", plain::ORDERS, taken.join(","));
        Ok(Database::sqlite(folder.join("batch.db")).connect()?.execute_batch(&sql)?)
    };
    let refused = import(input, &["--max-skips", "1000000"]).after(take_ids);
    bench.race("one row in 1000 refused by SQLite", "0.5×", &import(input, &[]), &refused)?;

    // The first run fails at a bad line, which is then mended.
    let bad = |id| {
        if id == rows as i64 * 9 / 10 {
            Order { email: "bad".into(), quantity: 1, ..order(id) }
        } else {
            order(id)
        }
    };
    let broken = &bench.csv("broken.csv", rows, bad)?;
    let fail_with = |arguments: &'static [&'static str]| {
        move |folder: &Path| {
            let link = folder.join("in.csv");
            std::fs::hard_link(broken, &link)?;
            anyhow::ensure!(
                !child("command", arguments).current_dir(folder).output()?.status.success(),
                "the first run was to fail"
            );
            std::fs::remove_file(&link)?;
            Ok(std::fs::hard_link(input, &link)?)
        }
    };
    let resumed =
        import("in.csv", &[]).after(fail_with(&["run", "import-orders", "--input", "in.csv"]));
    bench.race("`import-orders` resumed at 90%", "4×", &import(input, &[]), &resumed)?;
    let resumed = convert("in.csv", &[]).after(fail_with(&[
        "run",
        "convert-orders",
        "--input",
        "in.csv",
        "--output",
        "out.jsonl",
    ]));
    bench.race("`convert-orders` resumed at 90%", "4×", &convert(input, &[]), &resumed)
}

pub fn threads(bench: &Bench) -> Result<()> {
    bench.heading("one thread");
    for (share, rounds) in [(10, "4000"), (50, "40000")] {
        let input = &bench.csv(&format!("share{share}.csv"), bench.rows / share, order)?;
        let [one, all] = ["grind-on-one", "grind-on-all"]
            .map(|job| Contender::job(&[job, "--path", input, "--rows", rounds]));
        bench.race(
            &format!("a `pure` processor of {rounds} rounds of arithmetic an item"),
            "1.8×",
            &one,
            &all,
        )?;
    }

    for part in 0..8 {
        bench.csv(&format!("part{part}.csv"), bench.rows / 8, order)?;
    }
    let pattern = bench.folder.path().join("part*.csv").display().to_string();
    for extension in ["jsonl", "jsonl.gz"] {
        let arguments = |threads| {
            [
                "run",
                "convert-files",
                "--pattern",
                &pattern,
                "--extension",
                extension,
                "--threads",
                threads,
            ]
        };
        let (one, two) = (
            Contender::child("command", &arguments("1")),
            Contender::child("command", &arguments("2")),
        );
        bench.race(&format!("8 partitions to .{extension}: 2 at once against 1, which has its own reading thread"), "1.8×", &one, &two)?;
        let pinned = Contender::new(|| {
            let mut command = std::process::Command::new("taskset");
            command
                .args(["-c", "0"])
                .arg(child("command", &[""]).get_program())
                .args(arguments("1"))
                .env(crate::race::ROLE, "command");
            command
        });
        bench.race("the same against 1 held to one core", "1.8×", &pinned, &two)?;
    }
    Ok(())
}
