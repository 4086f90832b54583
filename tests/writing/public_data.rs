//! The jobs of Spring Batch's samples that write files.

use batch_core::prelude::*;
use batch_core::testing::Test;
use batch_tests::public_data;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::{names, text};

#[derive(Clone, Serialize, Deserialize)]
struct Customer {
    name: String,
    credit: u32,
}

#[processor(pure)]
fn add_five(customer: Customer) -> Customer {
    Customer { credit: customer.credit + 5, ..customer }
}

#[test]
#[ignore = "needs the public sample data"]
fn xml() {
    #[step(chunk = 2)]
    fn raise(output: &Path) -> impl ChunkStep {
        read(Xml::<Customer>::from(public_data("xml/input.xml")))
            .process(add_five::with())
            .write(XmlWriter::to(output).root("customers").element("customer"))
    }

    let mut test = Test::new();
    test.run(raise::with(&test.path("out.xml"))).completed();
    let customers = read_all!(test, Customer, "out.xml", |path| Xml::<Customer>::from(path)
        .element("customer"));
    assert!(customers.iter().map(|customer| customer.credit).eq([15, 25, 35, 45, 55]));
}

#[test]
#[ignore = "needs the public sample data"]
fn json() {
    #[step(chunk = 2)]
    fn copy(input: &Path, output: &Path) -> impl ChunkStep {
        read(JsonArray::<Value>::from(input)).write(JsonArrayWriter::to(output))
    }

    let mut test = Test::new();
    let (input, output) = (public_data("json/trades.json"), test.path("out.json"));
    assert_eq!(test.run(copy::with(&input, &output)).completed().written, 3);
    let [copied, original] = [output, input].map(|path| text(path).parse::<Value>().unwrap());
    assert_eq!(copied, original);
}

#[test]
#[ignore = "needs the public sample data"]
fn multi_resource() {
    #[step(chunk = 2)]
    fn raise(output: &Path) -> impl ChunkStep {
        read(Csv::<Customer>::matching(public_data("multi-resource/*.csv")).no_header())
            .process(add_five::with())
            .write(CsvWriter::to(output).no_header().roll_over(6))
    }

    let mut test = Test::new();
    test.run(raise::with(&test.path("out.csv"))).completed();
    let lines: Vec<_> =
        names(test.path("")).iter().map(|name| text(test.path(name)).lines().count()).collect();
    assert_eq!(lines, [6, 2]);
    let all =
        read_all!(test, Customer, "*.csv", |path| Csv::<Customer>::matching(path).no_header());
    assert_eq!(all.iter().map(|customer| customer.credit).sum::<u32>(), 400);
}

macro_rules! records {
    ($($name:ident $prefix:literal { $($field:ident $first:literal $last:literal $align:ident),* })*) => {
        $(
            #[derive(Serialize, FixedLayout)]
            struct $name { $(#[fixed(at = $first..=$last, align = $align)] $field: String),* }
        )*

        #[derive(Serialize, FixedLayout)]
        enum OrderLine { $(#[fixed(prefix = $prefix)] $name($name)),* }
    };
}

records! {
    Begin "BEGIN_ORDER:" { id 13 22 left, date 23 52 left }
    Buyer "CUSTOMER:" { id 10 19 left, first 20 29 left, middle 30 39 left, last 40 49 left }
    Address "ADDRESS:" { street 9 28 left, city 29 38 left, zip 39 48 left }
    Billing "BILLING:" { kind 9 18 left, card 19 38 left }
    Item "ITEM:" { id 6 15 left, price 16 25 left }
    End "END_ORDER:" { total 11 30 right }
}

#[processor(pure, flat)]
fn order_lines(order: Vec<String>) -> Vec<OrderLine> {
    let line = |record: &String| {
        let field = |index| record.split(';').nth(index).unwrap().to_owned();
        let no_name = String::new;
        Some(match field(0).as_str() {
            "HEA" => OrderLine::Begin(Begin {
                id: field(1).trim_start_matches('0').into(),
                date: field(2).replace('-', "/"),
            }),
            "NCU" => OrderLine::Buyer(Buyer {
                id: field(5),
                first: field(2),
                middle: field(3),
                last: field(1),
            }),
            "BCU" => OrderLine::Buyer(Buyer {
                id: field(2),
                first: no_name(),
                middle: no_name(),
                last: no_name(),
            }),
            "BAD" => {
                OrderLine::Address(Address { street: field(2), city: field(4), zip: field(5) })
            }
            "BIN" => OrderLine::Billing(Billing { kind: field(1), card: field(2) }),
            "LIT" => OrderLine::Item(Item { id: field(1), price: field(2) }),
            "FOT" => OrderLine::End(End { total: field(3) }),
            _ => return None,
        })
    };
    order.iter().filter_map(line).collect()
}

#[test]
#[ignore = "needs the public sample data"]
fn multiline_orders() {
    #[step(chunk = 1)]
    fn convert(output: &Path) -> impl ChunkStep {
        let records = Lines::from(public_data("multiline-orders/multilineOrderInput.txt"));
        read(records.group_between(|line| line.starts_with("HEA"), |line| line.starts_with("FOT")))
            .process(order_lines::with())
            .write(FixedWidthWriter::to(output))
    }

    let mut test = Test::new();
    assert_eq!(test.run(convert::with(&test.path("out.txt"))).completed().read, 2);
    assert_eq!(
        text(test.path("out.txt")),
        text(public_data("multiline-orders/multilineOrderOutput.txt"))
    );
}
