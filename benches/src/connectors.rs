//! Each reader and writer against a plain loop on the same library.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use batch_core::database::Database;

use crate::plain;
use crate::race::{Bench, Contender, child, timed};
use crate::targets::import;

/// The extension, and the ending of the jobs that read and write it.
const FORMATS: [(&str, &str); 8] = [
    ("csv", "file"),
    ("csv.gz", "file"),
    ("csv.zst", "file"),
    ("jsonl", "file"),
    ("json", "file"),
    ("xml", "file"),
    ("txt", "lines"),
    ("fixed", "fixed"),
];

pub fn readers(bench: &Bench) -> Result<()> {
    bench.heading("plain loop");
    for (extension, kind) in FORMATS {
        let input = &bench.orders(extension)?;
        let job = Contender::job(&[&format!("read-{kind}"), "--path", input]);
        bench.race(
            &format!("read .{extension}"),
            "1×",
            &Contender::plain(&["read", input]),
            &job,
        )?;
    }
    let input = &bench.orders("xml")?;
    let (serde, job) = (
        Contender::plain(&["read-xml-with-serde", input]),
        Contender::job(&["read-file", "--path", input]),
    );
    bench.race(
        "read .xml, against quick-xml's serde rather than its events",
        "1×",
        &serde,
        &job,
    )?;
    let input = bench.orders("csv")?;
    let source = bench.input("batch.db", |_| {
        timed(child("plain", &["import", &input]).current_dir(&bench.folder)).map(drop)
    })?;
    bench.race("`Query` on SQLite", "1×", &Contender::plain(&["read", &source]), &query(&source))
}

fn query(source: &str) -> Contender<'_> {
    Contender::new(move || {
        let mut command = child("command", &["run", "read-query"]);
        command.env("BATCH_DATABASE_SOURCE", source);
        command
    })
}

pub fn writers(bench: &Bench) -> Result<()> {
    bench.heading("plain loop");
    let rows = &bench.rows.to_string();
    for (extension, kind) in FORMATS {
        let output = &format!("out.{extension}");
        let job = Contender::job(&[&format!("write-{kind}"), "--path", output, "--rows", rows]);
        bench.race(
            &format!("write .{extension}"),
            "1×",
            &Contender::plain(&["write", output, rows]),
            &job,
        )?;
    }
    let input = &bench.orders("csv")?;
    bench.race(
        "upsert into SQLite",
        "1×",
        &Contender::plain(&["upsert", input]),
        &Contender::job(&["upsert", "--path", input]),
    )?;
    bench.race(
        "`SqlWriter` on SQLite",
        "1×",
        &Contender::plain(&["import", input]),
        &Contender::job(&["statement", "--path", input]),
    )
}

pub fn postgres(bench: &Bench) -> Result<()> {
    let Ok(server) = std::env::var("BATCH_TEST_POSTGRES") else {
        println!("Not measured: BATCH_TEST_POSTGRES is not set.");
        return Ok(());
    };
    let url =
        &format!("{}/batch_bench", server.rsplit_once('/').map_or(&*server, |(host, _)| host));
    let (server, database): (Database, Database) = (server.parse()?, url.parse()?);
    let table =
        plain::ORDERS.replace("INTEGER", "BIGINT").replace("ordered_on TEXT", "ordered_on DATE");
    let renew = |_: &Path| {
        let statements = [
            "DROP DATABASE IF EXISTS batch_bench WITH (FORCE)",
            "CREATE DATABASE batch_bench",
            "CHECKPOINT",
        ];
        statements.iter().try_for_each(|sql| server.connect()?.execute_batch(sql))?;
        Ok(database.connect()?.execute_batch(&table)?)
    };
    let count = |_: &Path| Ok(database.connect()?.query_one("SELECT count(*) FROM orders", ())?);
    let input = &bench.orders("csv")?;
    let priced = bench
        .input("priced.csv", |path| plain::write_csv(path, plain::priced(input)?.flatten()))?;
    let copy = Contender::new(|| {
        let mut psql = Command::new("psql");
        psql.args([url, "-c", &format!("\\copy orders FROM '{priced}' CSV HEADER")]);
        psql
    });
    let job = |more: &[&str]| import(input, &[&["--database", url], more].concat());
    bench.heading("baseline");
    let copy = copy.after(renew).proved_by(count);
    bench.race(
        "`import-orders` into PostgreSQL, against `psql \\copy`",
        "1×",
        &copy,
        &job(&[]).after(renew).proved_by(count),
    )?;
    bench.race(
        "`Query` on PostgreSQL, against a plain loop",
        "1×",
        &Contender::plain(&["read", url]),
        &query(url),
    )?;
    let take_ids = |folder: &Path| {
        let taken = (1000..=bench.rows as i64)
            .step_by(1000)
            .filter(|id| crate::inputs::order(*id).quantity > 0);
        let taken: Vec<_> = taken.map(|id| format!("({id})")).collect();
        renew(folder)?;
        Ok(database
            .connect()?
            .execute_batch(&format!("INSERT INTO orders (id) VALUES {}", taken.join(",")))?)
    };
    let refused = job(&["--max-skips", "1000000"]).after(take_ids).proved_by(count);
    bench.race(
        "one row in 1000 refused, against the usual run",
        "0.5×",
        &job(&[]).after(renew).proved_by(count),
        &refused,
    )?;
    Ok(server.connect()?.execute_batch("DROP DATABASE batch_bench WITH (FORCE)")?)
}
