//! A flow with a failure handler, a decider and a step that reads another's skips.

use batch_core::prelude::*;
use batch_core::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Product {
    id: i64,
    name: String,
    price_cents: i64,
    stock: u32,
}

#[step]
fn create_products(transaction: &Transaction) -> Result<()> {
    transaction.execute_batch(
        "CREATE TABLE IF NOT EXISTS products (
             id BIGINT PRIMARY KEY, name TEXT, price_cents BIGINT, stock BIGINT)",
    )
}

/// Runs again on each restart, so that `load` sees an archive that has been mended since.
#[step(rerun)]
fn unpack(#[tunable] archive: &Path, folder: &Path, context: &Context<'_>) -> Result<Vec<PathBuf>> {
    unzip(archive, folder, context)
}

#[step]
fn load(files: &[PathBuf], #[tunable] max_skips: u64) -> Result<impl ChunkStep> {
    let is_csv = |file: &&PathBuf| file.extension().is_some_and(|e| e.eq_ignore_ascii_case("csv"));
    let files: Vec<_> = files.iter().filter(is_csv).collect();
    if files.is_empty() {
        return Err(Error::new("the archive has no .csv file"));
    }
    Ok(read(Csv::<Product>::from_files(files))
        .skip(max_skips, when!(_))
        .write(Table::new("products").upsert(["id"])))
}

#[step]
fn report_skips(report: &Path) -> impl ChunkStep {
    read(Skips::of::<load>()).write(CsvWriter::to(report).spreadsheet())
}

#[derive(Serialize, Deserialize)]
enum Stock {
    Enough,
    SoldOut { products: u64 },
}

/// The decider.
#[step]
fn check_stock(transaction: &Transaction) -> Result<Stock> {
    Ok(match transaction.query_one("SELECT count(*) FROM products WHERE stock = 0", ())? {
        0 => Stock::Enough,
        products => Stock::SoldOut { products },
    })
}

/// Stands for a mail. Like `alert`, it prints to standard error, so that `--json` has standard
/// output to itself.
#[step]
fn send_report(date: Date, sold_out: u64) {
    eprintln!("REPORT for {date}: products sold out: {sold_out}");
}

#[step]
fn alert(date: Date, reason: &str) {
    eprintln!("ALERT for {date}: {reason}");
}

/// Runs whenever `unpack` has.
#[step(rerun)]
fn clean_up(folder: &Path) -> Result<()> {
    std::fs::remove_dir_all(folder).map_err(|error| Error::from(error).context(folder.display()))
}

/// Imports one day's archive of products into the table `products`.
///
/// It reports if a product is sold out, and alerts if the archive cannot be unpacked.
#[job]
pub fn import_products(
    /// The day. Each is imported once, whatever its archive is called.
    date: Date,
    /// A zip archive of CSV files with the columns id, name, price_cents and stock.
    #[param(identifying = false)]
    archive: Location,
    /// A local folder. Gets unpacked-DATE while the job runs, and the report skipped-DATE.csv.
    #[param(identifying = false, default = "out/products")]
    folder: PathBuf,
    /// How many bad records may be set aside.
    #[param(identifying = false, default = 10)]
    max_skips: u64,
) -> JobResult {
    create_products()?;
    let unpacked = folder.join(format!("unpacked-{date}"));
    let files = match unpack(&archive, &unpacked) {
        Ok(files) => files,
        Err(failure) => {
            alert(date, &failure.message)?;
            return Err(failure);
        }
    };
    let loaded = load(&files, max_skips)?;
    if loaded.skipped > 0 {
        report_skips(&folder.join(format!("skipped-{date}.csv")))?;
    }
    match check_stock()? {
        Stock::Enough => {}
        Stock::SoldOut { products } => send_report(date, products)?,
    }
    clean_up(&unpacked)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::Call;
    use batch_core::jiff::civil::date;
    use batch_core::testing::{Point, Test};

    use super::*;

    /// Six products: one is sold out, and one has no price.
    const ARCHIVE: &[u8] = include_bytes!("../data/products.zip");

    fn import(test: &Test, archive: &[u8]) -> Call<()> {
        import_products::with(
            date(2027, 6, 27),
            test.file("in.zip", archive).into(),
            test.path("work"),
            1,
        )
    }

    #[test]
    fn skips_and_sold_out_products_are_reported() {
        let mut test = Test::new();
        let outcome = test.run(import(&test, ARCHIVE));
        assert_eq!(
            outcome.steps_run()[2..],
            ["load", "report-skips", "check-stock", "send-report", "clean-up"]
        );
        assert_eq!(test.query::<i64>("SELECT id FROM products ORDER BY id"), [1, 2, 3, 4, 6]);
        let report = std::fs::read_to_string(test.path("work/skipped-2027-06-27.csv")).unwrap();
        assert!(report.contains("garden.csv, line 3") && report.contains("ask us"), "{report}");
    }

    #[test]
    fn nothing_is_reported_when_all_is_well() {
        let mut test = Test::new();
        test.read_from::<load>([Product { id: 1, name: "Jug".into(), price_cents: 5, stock: 1 }]);
        let outcome = test.run(import(&test, ARCHIVE));
        assert_eq!(outcome.steps_run()[2..], ["load", "check-stock", "clean-up"]);
    }

    #[test]
    fn a_corrupt_archive_raises_an_alert_and_fails_the_job() {
        let mut test = Test::new();
        let outcome = test.run(import(&test, &ARCHIVE[..100]));
        assert_eq!(outcome.steps_run(), ["create-products", "unpack", "alert"]);
        assert!(outcome.failed().contains("in.zip: not a whole zip archive"));
        test.run(import(&test, ARCHIVE)).completed();
    }

    #[test]
    fn a_restart_leaves_nothing_unpacked() {
        let mut test = Test::new();
        test.crash::<clean_up>(Point::AfterCommit(1));
        assert_eq!(test.run(import(&test, ARCHIVE)).status, Status::Crashed);
        assert_eq!(test.run(import(&test, ARCHIVE)).steps_run(), ["unpack", "clean-up"]);
        assert!(!test.path("work/unpacked-2027-06-27").exists());
    }
}
