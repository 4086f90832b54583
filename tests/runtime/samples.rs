//! The public samples about skipping.

use batch_core::Stage;
use batch_core::prelude::*;
use batch_core::testing::Test;
use batch_tests::public_data;

#[derive(serde::Serialize, serde::Deserialize)]
struct Trade {
    isin: String,
    quantity: u32,
    price: f64,
    customer: String,
}

#[step(chunk = 3)]
fn load_trades(input: &Path) -> impl ChunkStep {
    read(Csv::<Trade>::from(input).no_header())
        .skip(1, when!(_))
        .write(Table::new("trades"))
        .skip(1, when!(_))
}

#[test]
#[ignore = "needs the public data"]
fn the_skip_samples_give_their_totals() {
    for (file, written, total, stages) in [
        ("input1.txt", 7, 340.45, &[Stage::Read, Stage::Write][..]),
        ("input2.txt", 5, 270.75, &[]),
    ] {
        let mut test = Test::new();
        test.execute("CREATE TABLE trades (isin TEXT, quantity INTEGER, price REAL, customer TEXT CHECK (customer <> 'customer6'))");
        let outcome = test.run(load_trades::with(&public_data("skip").join(file)));
        assert_eq!(Vec::from_iter(outcome.skips.iter().map(|skip| skip.stage)), stages);
        assert_eq!(outcome.completed().written, written);
        assert_eq!(test.query::<f64>("SELECT round(sum(price), 2) FROM trades"), [total]);
    }
}
