//! The jobs that are timed beside the examples. Each is one chunk step, of one argument.

use std::convert::Infallible;
use std::hint::black_box;
use std::time::Duration;

use batch_core::item::{Effects, Fault, Reader, Trail, Writer, recovery};
use batch_core::prelude::*;
use batch_examples::orders::{CHUNK, Order, PriceError, Priced, price};
use batch_examples::{convert_orders, import_orders};

use crate::inputs::{Fixed, Wide, order};
use crate::plain;

/// Makes items of the numbers up to a limit, as a built-in reader would: ahead, and at no cost of its own.
struct Counting<F> {
    done: i64,
    rows: i64,
    make: F,
}

fn counting<T, F: Fn(i64) -> T>(rows: u64, make: F) -> Counting<F> {
    Counting { done: 0, rows: rows as i64, make }
}

impl<T: Send + 'static, F: Fn(i64) -> T + Send> Reader for Counting<F> {
    type Item = T;
    type Error = Infallible;
    type Checkpoint = i64;

    const EFFECTS: Effects = Effects::Pure;
    const MAY_STALL: bool = false;

    fn open(&mut self, from: Option<i64>, _: &Context<'_>) -> batch_core::Result<()> {
        self.done = from.unwrap_or(0);
        Ok(())
    }

    fn read(&mut self, _: &mut Trail, _: &Context<'_>) -> Result<Option<T>, Fault<Infallible>> {
        Ok((self.done < self.rows).then(|| {
            self.done += 1;
            (self.make)(self.done)
        }))
    }

    fn checkpoint(&mut self) -> batch_core::Result<i64> {
        Ok(self.done)
    }
}

/// Adds up a number of each item, and leaves the sum in the file `total`.
struct Total<F>(i64, F, Vec<i64>);

fn total<T, F: Fn(&T) -> i64>(number: F) -> Total<F> {
    Total(0, number, Vec::new())
}

fn cents() -> impl Writer<Order> {
    total(|order: &Order| order.unit_cents)
}

impl<T, F: Fn(&T) -> i64> Writer<T> for Total<F> {
    type Error = Infallible;
    type Checkpoint = i64;
    type Recovery = recovery::RollsBack;

    const TRANSPARENT: bool = true;

    fn open(&mut self, from: Option<i64>, _: &Context<'_>) -> batch_core::Result<()> {
        self.0 = from.unwrap_or(0);
        Ok(())
    }

    fn write(&mut self, items: &[T], _: &Context<'_>) -> Result<(), Fault<Infallible>> {
        self.0 += black_box(items).iter().map(&self.1).sum::<i64>();
        Ok(())
    }

    fn savepoint(&mut self) -> batch_core::Result<()> {
        self.2.push(self.0);
        Ok(())
    }

    fn release(&mut self) -> batch_core::Result<()> {
        self.2.pop();
        Ok(())
    }

    fn roll_back(&mut self) -> batch_core::Result<()> {
        self.0 = self.2.pop().unwrap_or(self.0);
        Ok(())
    }

    fn checkpoint(&mut self) -> batch_core::Result<i64> {
        Ok(self.0)
    }

    fn finish(&mut self, _: &Context<'_>) -> batch_core::Result<()> {
        Ok(std::fs::write("total", self.0.to_string())?)
    }
}

#[processor]
fn price_impure(order: Order) -> Result<Option<Priced>, PriceError> {
    price(order)
}

#[processor(pure)]
fn add_one(number: i64) -> i64 {
    number + 1
}

/// About a microsecond of arithmetic for each 1,300 rounds.
#[processor(pure)]
fn grind(mut order: Order, rounds: u64) -> Order {
    let mut random = fastrand::Rng::with_seed(order.id as u64);
    order.unit_cents = (0..rounds).fold(0, |mixed, _| random.i64(0..1000) ^ black_box(mixed));
    order
}

#[processor]
fn call_slow_service(number: i64) -> i64 {
    std::thread::sleep(Duration::from_millis(50));
    number
}

#[writer]
fn post_to_slow_service(number: &i64) {
    call_slow_service(*number);
}

#[reader]
fn own_reader(input: &str) -> csv::Result<impl Iterator<Item = csv::Result<Order>>> {
    Ok(csv::Reader::from_path(input)?.into_deserialize())
}

#[writer]
fn own_writer(orders: &[Priced], transaction: &Transaction) -> batch_core::Result<()> {
    let sql = "INSERT INTO orders VALUES (:id, :customer, :email, :country, :quantity, :unit_cents, :total_cents, :ordered_on, :note)";
    orders.iter().try_for_each(|order| transaction.execute(sql, order).map(drop))
}

macro_rules! jobs {
    ($($name:ident($input:ident, $rows:ident) $(after $sql:expr;)? => $pipeline:expr;)*) => {
        $(mod $name {
            use super::*;

            #[step]
            fn prepare(transaction: &Transaction) -> batch_core::Result<()> {
                [$(&$sql[..])?].into_iter().try_for_each(|sql| transaction.execute_batch(sql))
            }

            #[step]
            fn work($input: &str, $rows: u64) -> impl ChunkStep {
                let _ = ($input, $rows);
                $pipeline
            }

            #[job]
            pub fn $name(#[param(default = String::new())] path: String, #[param(default = 0)] rows: u64) -> JobResult {
                prepare()?;
                work(&path, rows)?;
                Ok(())
            }
        })*

        pub fn app() -> App {
            batch_examples::app().job::<empty>().job::<convert_files>()$(.job::<$name::$name>())*
        }
    };
}

jobs! {
    import_impure(path, rows) after plain::ORDERS; => read(Csv::<Order>::from(path)).process(price_impure::with()).write(Table::new("orders"));
    import_own_reader(path, rows) after plain::ORDERS; => read(own_reader::with(path)).process(price::with()).write(Table::new("orders"));
    import_own_writer(path, rows) after plain::ORDERS; => read(Csv::<Order>::from(path)).process(price::with()).write(own_writer::with());
    import_own_both(path, rows) after plain::ORDERS; => read(own_reader::with(path)).process(price_impure::with()).write(own_writer::with());
    import_wide(path, rows) after plain::wide_table(); => read(Csv::<Wide>::from(path)).write(Table::new("orders"));
    upsert(path, rows) after plain::ORDERS; => read(Csv::<Order>::from(path)).process(price::with()).write(Table::new("orders").upsert(["id"]));
    statement(path, rows) after plain::ORDERS; => read(Csv::<Order>::from(path)).process(price::with()).write(SqlWriter::new(
        "INSERT INTO orders VALUES (:id, :customer, :email, :country, :quantity, :unit_cents, :total_cents, :ordered_on, :note)"
    ));
    read_file(path, rows) => read(FileReader::<Order>::from(path)).write(cents());
    read_lines(path, rows) => read(Lines::from(path)).write(total(|line: &String| line.len() as i64));
    read_fixed(path, rows) => read(FixedWidth::<Fixed>::from(path)).write(total(|line: &Fixed| line.unit_cents));
    read_query(path, rows) => read(Query::<Order>::new(plain::SELECT, ["id"]).named_database("source")).write(cents());
    write_file(path, rows) => read(counting(rows, order)).write(FileWriter::to(path));
    write_lines(path, rows) => read(counting(rows, |id| order(id).email)).write(LinesWriter::to(path));
    write_fixed(path, rows) => read(counting(rows, |id| Fixed::from(order(id)))).write(FixedWidthWriter::to(path));
    grind_on_one(path, rows) => read(Csv::<Order>::from(path)).process(grind::with(rows)).concurrency(1).write(cents());
    grind_on_all(path, rows) => read(Csv::<Order>::from(path)).process(grind::with(rows)).write(cents());
    count(path, rows) => read(counting(rows, |number| number)).process(add_one::with()).write(total(|number: &i64| *number));
    call_slowly(path, rows) => read(counting(rows, |number| number)).process(call_slow_service::with()).concurrency(50).write(total(|number: &i64| *number));
    post_slowly(path, rows) => read(counting(rows, |number| number)).write(post_to_slow_service::with()).concurrency(50);
}

#[step]
fn nothing() {}

#[job]
fn empty() -> JobResult {
    nothing()?;
    Ok(())
}

#[step]
fn convert_file(input: &Path, extension: &str) -> impl ChunkStep {
    let output = format!("out-{}.{extension}", input.file_stem().unwrap_or_default().display());
    read(Csv::<Order>::from(input)).process(price::with()).write(FileWriter::to(output))
}

#[job]
fn convert_files(pattern: PathBuf, extension: String, threads: usize) -> JobResult {
    let files = find_files(&pattern)?;
    partition(files, |file| convert_file(file, &extension)).threads(threads)?;
    Ok(())
}

/// Launches `import-orders`, or with an output `convert-orders`, from Rust.
pub fn through_library(arguments: &[String]) -> anyhow::Result<()> {
    let app = App::new();
    match arguments {
        [input] => app.launch(import_orders::import_orders::with(input.into(), 0, CHUNK))?,
        [input, output] => {
            app.launch(convert_orders::convert_orders::with(input.into(), output.into(), 0, CHUNK))?
        }
        _ => anyhow::bail!("give an input, and perhaps an output"),
    };
    Ok(())
}
