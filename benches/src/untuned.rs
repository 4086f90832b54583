//! Other shapes of input and of job, for which there is no target.

use std::path::Path;

use anyhow::Result;
use batch_core::database::rusqlite::Connection;
use batch_examples::orders::Order;

use crate::inputs::{Wide, order};
use crate::plain;
use crate::race::{Bench, Contender};
use crate::targets::{convert, import};

pub fn inputs(bench: &Bench) -> Result<()> {
    let rows = bench.rows;
    let race = |work: &str, input: &str| {
        bench.race(work, "", &Contender::plain(&["import", input]), &import(input, &[]))
    };
    let race_to_file = |work: &str, input: &str| {
        bench.race(
            work,
            "",
            &Contender::plain(&["convert", input, "out.jsonl"]),
            &convert(input, &[]),
        )
    };
    bench.heading("plain loop");
    race("100 rows", &bench.csv("hundred.csv", 100, order)?)?;

    let text = "He said \"leave it at the gate\", then left.\nSecond line, with commas, and more. "
        .repeat(25);
    let long = bench.csv("long.csv", rows / 20, |id| Order { note: text.clone(), ..order(id) })?;
    race("2 KB of quoted text in each of a twentieth of the rows", &long)?;
    race_to_file("the same to JSON Lines", &long)?;

    let wide = &bench.csv("wide.csv", rows / 5, Wide::new)?;
    bench.race(
        "60 columns, a fifth of the rows",
        "",
        &Contender::plain(&["import-wide", wide]),
        &Contender::job(&["import-wide", "--path", wide]),
    )?;

    let mut ids: Vec<_> = (1..=rows as i64 / 4).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut ids);
    race(
        "keys in random order, a quarter of the rows",
        &bench.csv("shuffled.csv", rows / 4, |row| order(ids[row as usize - 1]))?,
    )?;

    let quarter = &bench.csv("quarter.csv", rows / 4, order)?;
    let index = |folder: &Path| {
        let sql = format!(
            "{}; CREATE INDEX by_email ON orders (email); CREATE INDEX by_day ON orders (ordered_on, country)",
            plain::ORDERS
        );
        Ok(Connection::open(folder.join("batch.db"))?.execute_batch(&sql)?)
    };
    let (baseline, job) =
        (Contender::plain(&["import", quarter]).after(index), import(quarter, &[]).after(index));
    bench.race(
        "an existing table with two more indexes, a quarter of the rows",
        "",
        &baseline,
        &job,
    )?;

    let input = &bench.orders("csv")?;
    let functions = [
        ("a `#[reader]` on `csv`", "import-own-reader"),
        ("a `#[writer]` of single inserts", "import-own-writer"),
        ("both, and no `pure`", "import-own-both"),
    ];
    for (work, job) in functions {
        bench.race(
            work,
            "",
            &Contender::plain(&["import", input]),
            &Contender::job(&[job, "--path", input]),
        )?;
    }

    let large = bench.csv("large.csv", rows * 10, order)?;
    race("ten times the rows", &large)?;
    race_to_file("the same to JSON Lines", &large)
}
