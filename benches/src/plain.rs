//! The baselines: what a Rust programmer writes without a framework. One thread, and no restart.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use batch_core::database::postgres;
use batch_core::database::postgres::fallible_iterator::FallibleIterator;
use batch_core::database::rusqlite::{Connection, Statement, params};
use batch_examples::orders::{Order, Priced, price};
use quick_xml::events::Event;
use serde::Serialize;

use crate::inputs::{Fixed, Wide, order};

pub const ORDERS: &str = "CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer TEXT, email TEXT, country TEXT,
    quantity BIGINT, unit_cents BIGINT, total_cents BIGINT, ordered_on TEXT, note TEXT)";
pub const INSERT: &str = "INSERT INTO orders VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)";
pub const SELECT: &str =
    "SELECT id, customer, email, country, quantity, unit_cents, ordered_on, note FROM orders";

pub fn run(arguments: &[String]) -> Result<()> {
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["import", input] => import(ORDERS, INSERT, priced(input)?, insert),
        ["upsert", input] => {
            let upsert = format!(
                "{INSERT} ON CONFLICT (id) DO UPDATE SET customer = ?2, email = ?3, country = ?4, quantity = ?5,
                 unit_cents = ?6, total_cents = ?7, ordered_on = ?8, note = ?9"
            );
            import(ORDERS, &upsert, priced(input)?, insert)
        }
        ["import-wide", input] => {
            let rows =
                csv::Reader::from_path(input)?.into_deserialize::<Wide>().map(|row| Ok(row?));
            let sql = format!("INSERT INTO orders VALUES ({}?)", "?, ".repeat(59));
            import(&wide_table(), &sql, rows, |statement, row| {
                Ok(statement.execute(&row.values()[..]).map(drop)?)
            })
        }
        ["convert", input, output] => write_json_lines(Path::new(output), priced(input)?),
        ["read", input] => Ok(std::fs::write("total", read(input)?.to_string())?),
        ["read-xml-with-serde", input] => {
            #[derive(serde::Deserialize)]
            struct Items {
                item: Vec<Order>,
            }
            let items: Items = quick_xml::de::from_reader(open(Path::new(input))?)?;
            Ok(std::fs::write(
                "total",
                items.item.iter().map(|order| order.unit_cents).sum::<i64>().to_string(),
            )?)
        }
        ["write", output, rows] => write(Path::new(output), rows.parse()?),
        _ => bail!("no plain loop is called {arguments:?}"),
    }
}

pub fn wide_table() -> String {
    format!("CREATE TABLE IF NOT EXISTS orders ({})", Wide::COLUMNS.trim_end_matches(", "))
}

pub fn priced(input: &str) -> Result<impl Iterator<Item = Result<Priced>> + use<>> {
    let orders = csv::Reader::from_path(input)?.into_deserialize::<Order>();
    Ok(orders.filter_map(|order| (|| Ok(price(order?)?))().transpose()))
}

fn import<T>(
    table: &str,
    sql: &str,
    rows: impl Iterator<Item = Result<T>>,
    insert: impl Fn(&mut Statement<'_>, &T) -> Result<()>,
) -> Result<()> {
    let connection = Connection::open("batch.db")?;
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {table}; BEGIN"
    ))?;
    let mut statement = connection.prepare(sql)?;
    for (row, number) in rows.zip(1..) {
        insert(&mut statement, &row?)?;
        if number % 1000 == 0 {
            connection.execute_batch("COMMIT; BEGIN")?;
        }
    }
    Ok(connection.execute_batch("COMMIT")?)
}

fn insert(statement: &mut Statement<'_>, order: &Priced) -> Result<()> {
    let Priced {
        id,
        customer,
        email,
        country,
        quantity,
        unit_cents,
        total_cents,
        ordered_on,
        note,
    } = order;
    statement.execute(params![
        id,
        customer,
        email,
        country,
        quantity,
        unit_cents,
        total_cents,
        ordered_on.to_string(),
        note
    ])?;
    Ok(())
}

fn extension(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

pub fn open(path: &Path) -> Result<BufReader<Box<dyn std::io::Read>>> {
    let file = File::open(path)?;
    Ok(BufReader::new(match extension(path) {
        "gz" => Box::new(flate2::read::MultiGzDecoder::new(file)),
        "zst" => Box::new(zstd::Decoder::new(file)?),
        _ => Box::new(file),
    }))
}

/// Makes every record into its item, and adds up one field.
fn read(input: &str) -> Result<i64> {
    if input.starts_with("postgres") {
        return read_postgres(input);
    }
    let path = Path::new(input);
    let use_up = |order: Order| std::hint::black_box(order).unit_cents;
    match extension(path) {
        "csv" | "gz" | "zst" => csv::Reader::from_reader(open(path)?)
            .deserialize()
            .map(|order| Ok(use_up(order?)))
            .sum(),
        "jsonl" => open(path)?.lines().map(|line| Ok(use_up(serde_json::from_str(&line?)?))).sum(),
        "json" => Ok(serde_json::from_str::<Vec<Order>>(&std::fs::read_to_string(path)?)?
            .into_iter()
            .map(use_up)
            .sum()),
        "txt" => open(path)?.lines().map(|line| Ok(std::hint::black_box(line?).len() as i64)).sum(),
        "fixed" => open(path)?
            .lines()
            .map(|line| Ok(std::hint::black_box(parse_fixed(&line?)?).unit_cents))
            .sum(),
        "xml" => read_xml(path),
        _ => {
            let connection = Connection::open(path)?;
            let mut statement = connection.prepare(&format!("{SELECT} ORDER BY id"))?;
            let orders = statement.query_and_then([], |row| {
                let (id, customer, email, country, quantity, unit_cents) =
                    (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?);
                let (ordered_on, note) = (row.get_ref(6)?.as_str()?.parse()?, row.get(7)?);
                Ok(use_up(Order {
                    id,
                    customer,
                    email,
                    country,
                    quantity,
                    unit_cents,
                    ordered_on,
                    note,
                }))
            });
            orders?.sum()
        }
    }
}

fn read_postgres(url: &str) -> Result<i64> {
    let mut client = postgres::Client::connect(url, postgres::NoTls)?;
    let sql = SELECT.replace("ordered_on", "ordered_on::text") + " ORDER BY id";
    let (mut rows, mut total) = (client.query_raw(&sql, [0; 0])?, 0);
    while let Some(row) = rows.next()? {
        let (id, customer, email, country, quantity, unit_cents) =
            (row.get(0), row.get(1), row.get(2), row.get(3), row.get(4), row.get(5));
        let (ordered_on, note) = (row.get::<_, &str>(6).parse()?, row.get(7));
        total += std::hint::black_box(Order {
            id,
            customer,
            email,
            country,
            quantity,
            unit_cents,
            ordered_on,
            note,
        })
        .unit_cents;
    }
    Ok(total)
}

fn parse_fixed(line: &str) -> Result<Fixed> {
    let mut rest = line;
    let mut take = |width: usize| {
        let (field, after) =
            rest.split_at(rest.char_indices().nth(width).map_or(rest.len(), |(at, _)| at));
        rest = after;
        field.trim()
    };
    Ok(Fixed {
        id: take(10).parse()?,
        customer: take(20).into(),
        email: take(25).into(),
        unit_cents: take(7).parse()?,
    })
}

fn read_xml(path: &Path) -> Result<i64> {
    let mut reader = quick_xml::Reader::from_reader(open(path)?);
    let (mut buffer, mut text, mut item, mut total) = (Vec::new(), String::new(), order(0), 0);
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Eof => return Ok(total),
            Event::Start(_) => text.clear(),
            Event::Text(part) => text.push_str(&part.xml10_content()),
            Event::GeneralRef(name) => text.push_str(
                quick_xml::escape::resolve_predefined_entity(&name).context("an entity")?,
            ),
            Event::Empty(_) => item.note = String::new(),
            Event::End(element) => match element.name().as_ref() {
                "id" => item.id = text.parse()?,
                "customer" => item.customer = text.clone(),
                "email" => item.email = text.clone(),
                "country" => item.country = text.clone(),
                "quantity" => item.quantity = text.parse()?,
                "unit_cents" => item.unit_cents = text.parse()?,
                "ordered_on" => item.ordered_on = text.parse()?,
                "note" => item.note = text.clone(),
                "item" => total += std::hint::black_box(&item).unit_cents,
                _ => {}
            },
            _ => {}
        }
        buffer.clear();
    }
}

fn create(path: &Path) -> Result<BufWriter<Box<dyn Write>>> {
    let file = File::create(path)?;
    Ok(BufWriter::new(match extension(path) {
        "gz" => Box::new(flate2::write::GzEncoder::new(file, flate2::Compression::default())),
        "zst" => Box::new(zstd::Encoder::new(file, 0)?.auto_finish()),
        _ => Box::new(file),
    }))
}

/// Writes this many orders in the format of the extension.
pub fn write(path: &Path, rows: u64) -> Result<()> {
    let orders = (1..=rows as i64).map(order);
    match extension(path) {
        "csv" | "gz" | "zst" => write_csv(path, orders),
        "jsonl" => write_json_lines(path, orders.map(Ok)),
        "json" => write_each(path, ["[\n", ",\n", "\n]\n"], orders, |out, order| {
            Ok(serde_json::to_writer(out, &order)?)
        }),
        "txt" => write_each(path, ["", "\n", "\n"], orders, |out, order| {
            Ok(write!(out, "{}", order.email)?)
        }),
        "xml" => write_each(
            path,
            ["<?xml version=\"1.0\"?>\n<items>\n", "\n", "\n</items>\n"],
            orders,
            |out, order| {
                Ok(out.write_all(quick_xml::se::to_string_with_root("item", &order)?.as_bytes())?)
            },
        ),
        "fixed" => write_each(
            path,
            ["", "\n", "\n"],
            orders,
            |out, Order { id, customer, email, unit_cents, .. }| {
                Ok(write!(out, "{id:>10}{customer:<20}{email:<25}{unit_cents:>7}")?)
            },
        ),
        other => bail!("no plain loop writes .{other}"),
    }
}

pub fn write_csv(path: &Path, mut rows: impl Iterator<Item: Serialize>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(create(path)?);
    rows.try_for_each(|row| writer.serialize(row))?;
    Ok(writer.flush()?)
}

fn write_json_lines(path: &Path, rows: impl Iterator<Item = Result<impl Serialize>>) -> Result<()> {
    write_each(path, ["", "\n", "\n"], rows, |out, row| Ok(serde_json::to_writer(out, &row?)?))
}

fn write_each<T>(
    path: &Path,
    [opening, separator, closing]: [&str; 3],
    rows: impl Iterator<Item = T>,
    write: impl Fn(&mut BufWriter<Box<dyn Write>>, T) -> Result<()>,
) -> Result<()> {
    let mut out = create(path)?;
    for (index, row) in rows.enumerate() {
        out.write_all(if index == 0 { opening } else { separator }.as_bytes())?;
        write(&mut out, row)?;
    }
    out.write_all(closing.as_bytes())?;
    Ok(out.flush()?)
}
