//! The public samples about skipping and restarting.

use batch_core::Stage;
use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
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

#[test]
#[ignore = "needs the public data"]
fn the_fixed_width_trades_are_all_there_after_a_restart() {
    #[derive(serde::Serialize, serde::Deserialize, FixedLayout)]
    struct Trade {
        #[fixed(at = 1..=12)]
        isin: String,
        #[fixed(at = 13..=15)]
        quantity: u32,
        #[fixed(at = 16..=20)]
        price: Decimal,
        #[fixed(at = 21..=29)]
        customer: String,
    }

    #[step(chunk = 2)]
    fn load(input: &Path) -> impl ChunkStep {
        read(FixedWidth::<Trade>::from(input)).write(Table::new("trades"))
    }

    let mut test = Test::new();
    test.execute("CREATE TABLE trades (isin TEXT, quantity INTEGER, price TEXT, customer TEXT)");
    let call = load::with(&public_data("trade-fixed-restart/ImportTradeDataStep.txt"));
    test.fail::<load>(Point::Item(4));
    test.run(call.clone()).failed();
    assert_eq!(test.query::<u32>("SELECT count(*) FROM trades"), [2]);
    test.run(call).completed();
    assert_eq!(test.query::<(u32, u32)>("SELECT count(*), sum(quantity) FROM trades"), [(5, 2297)]);
}
