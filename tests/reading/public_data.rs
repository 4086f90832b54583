//! The sample files of Spring Batch.

use batch_core::prelude::*;
use batch_tests::public_data;
use serde::Deserialize;

use crate::support::*;

#[derive(Debug, PartialEq, Deserialize, FixedLayout)]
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

#[derive(Debug, PartialEq, Deserialize)]
struct Customer {
    name: String,
    credit: u32,
}

#[test]
#[ignore = "needs the public data"]
fn football() {
    type Player = (String, String, String, String, u16, u16);
    let players =
        |name: &str| all(Csv::<Player>::from(public_data("football").join(name)).no_header());
    assert_eq!(players("player.csv").clean().len(), 4320);
    let damaged = players("player-containsBadRecords.csv");
    assert_eq!((damaged.items.len(), damaged.bad.len()), (15, 5));
    for (fault, line) in damaged.bad.iter().zip([7, 9, 11, 15, 17]) {
        assert_has(fault, &[&format!("line {line}:")]);
    }
    let games =
        all(Csv::<Vec<String>>::from(public_data("football/games.csv")).no_header()).clean();
    assert_eq!(games.iter().filter(|game| game.len() == 15).count(), 56_377);
}

#[test]
#[ignore = "needs the public data"]
fn skip() {
    let trades = |name| all(Csv::<Trade>::from(public_data(name)).no_header());
    let total = |trades: Vec<Trade>| {
        let accepted = trades.iter().filter(|trade| trade.customer != "customer6");
        accepted.map(|trade| trade.price).sum::<Decimal>().to_string()
    };
    assert_eq!(total(trades("skip/input1.txt").one_bad(&["line 5", "ERR"])), "340.45");
    assert_eq!(total(trades("skip/input2.txt").clean()), "270.75");
}

#[test]
#[ignore = "needs the public data"]
fn trade_fixed_restart() {
    let reader =
        || FixedWidth::<Trade>::from(public_data("trade-fixed-restart/ImportTradeDataStep.txt"));
    assert_eq!(all(reader()).clean().iter().map(|trade| trade.quantity).sum::<u32>(), 2297);
    check_restarts(reader);
}

#[test]
#[ignore = "needs the public data"]
fn xml() {
    let customers =
        all(Xml::<Customer>::from(public_data("xml/input.xml")).element("customer")).clean();
    assert_eq!(
        Vec::from_iter(customers.iter().map(|customer| customer.credit + 5)),
        [15, 25, 35, 45, 55]
    );
}

#[test]
#[ignore = "needs the public data"]
fn json() {
    let path = public_data("json/trades.json");
    let expected: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    assert_eq!(all(JsonArray::<serde_json::Value>::from(&path)).clean(), expected);
    assert_eq!(all(JsonArray::<Trade>::from(&path)).clean()[2].price.to_string(), "30.5");
}

#[test]
#[ignore = "needs the public data"]
fn multi_resource() {
    let reader = || Csv::<Customer>::matching(public_data("multi-resource/*.csv")).no_header();
    assert_eq!(all(reader()).clean().iter().map(|customer| customer.credit + 5).sum::<u32>(), 400);
    check_restarts(reader);
}

#[test]
#[ignore = "needs the public data"]
fn multiline_orders() {
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "UPPERCASE")]
    enum Line {
        Hea {
            id: u64,
            date: Date,
        },
        Lit(Vec<Decimal>),
        Fot {
            lines: usize,
            items: u32,
            total: Decimal,
        },
        #[serde(other)]
        Other,
    }
    let reader = || {
        Csv::<Line>::from(public_data("multiline-orders/multilineOrderInput.txt")).group_between(
            |line| matches!(line, Line::Hea { .. }),
            |line| matches!(line, Line::Fot { .. }),
        )
    };
    let summary = |order: &Vec<Line>| {
        let Some(Line::Fot { total, .. }) = order.last() else { panic!("{order:?}") };
        format!("{} {total}", order.iter().filter(|line| matches!(line, Line::Lit(_))).count())
    };
    assert_eq!(
        Vec::from_iter(all(reader()).clean().iter().map(summary)),
        ["2 267.34", "5 14043.74"]
    );
    check_restarts(reader);
}
