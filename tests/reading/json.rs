use std::collections::BTreeMap;

use batch_core::prelude::*;
use serde::Deserialize;

use crate::support::*;

#[derive(Debug, PartialEq, Deserialize)]
struct Number {
    n: i64,
}

fn array(content: &str) -> Read<Number> {
    all(JsonArray::from(file("in.json", content)))
}

fn lines(content: &str) -> Read<Number> {
    all(JsonLines::from(file("in.jsonl", content)))
}

#[test]
fn a_bad_element_is_passed_over_whole() {
    let read = array("[{\"n\":1},\n{\"n\":\"x\",\"o\":{\"p\":[1]}},{\"n\":3}]");
    assert_eq!(read.one_bad(&["line 2", "`n`", "\"x\""]), [Number { n: 1 }, Number { n: 3 }]);
}

#[test]
fn an_array_cut_anywhere_fails() {
    let whole = r#"[{"n":1,"x":[-1.5e+3,true,"\u00e9"]}, {"n":3}]"#;
    for length in 1..whole.len() {
        array(&whole[..length]).fails(&["in.json, line 1", "cut short"]);
    }
    assert_eq!(all(JsonArray::<u8>::from(file("a.json", "[1,23"))).fails(&["cut short"]), [1]);
}

#[test]
fn broken_arrays_name_their_line() {
    array("[{\"n\":1},\n{\n\"n\" 2}]").fails(&["line 3", "not valid JSON"]);
    array("[{\"n\":1}\n{\"n\":2}]").fails(&["line 2", "`,`"]);
    array("[]\n[]").fails(&["line 2", "after the array"]);
    array("{\"n\":1}").fails(&["JsonLines"]);
    array("").fails(&["empty"]);
    assert_eq!(array(" [ ]\n").clean(), []);
}

#[test]
fn a_long_array_on_one_line_counts_items() {
    array(&format!("[{}{{}}]", "{\"n\":1},".repeat(1000)))
        .one_bad(&["item 1001", "`n` is missing"]);
}

#[test]
fn each_line_stands_alone() {
    let read = lines("{\"n\":1}\r\n\r\n{\"n\":\n{\"n\":\"2\"}\n{\"n\":3.0}");
    assert_eq!(read.one_bad(&["line 3", "not valid JSON"]), [1, 2, 3].map(|n| Number { n }));
    lines("{\"n\":1,\"n\":2}").one_bad(&["twice"]);
    lines("[{\"n\":1},{\"n\":2}]").fails(&["JsonArray"]);
}

#[test]
fn depth_is_limited() {
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    all(JsonLines::<serde_json::Value>::from(file("a.jsonl", deep))).one_bad(&["128 deep"]);
}

#[test]
fn nested_values_get_the_same_spellings_and_are_named_by_path() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Due {
        Never,
        On(Date),
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Invoice {
        due: Vec<Due>,
        counts: BTreeMap<u8, Option<f64>>,
    }
    let json = r#"{"due":["Never",{"On":"03/04/2027"}],"counts":{"1":null,"2":1.5}}"#;
    let reader = || JsonLines::<Invoice>::from(file("a.jsonl", json));
    all(reader()).one_bad(&["`due.2.On`", "03/04/2027", "date_format"]);
    let due = vec![Due::Never, Due::On(batch_core::jiff::civil::date(2027, 4, 3))];
    let invoice = Invoice { due, counts: [(1, None), (2, Some(1.5))].into() };
    assert_eq!(all(reader().date_format("%d/%m/%Y").decimal_comma()).clean(), [invoice]);
}

#[test]
fn a_decimal_keeps_digits_that_a_float_would_lose() {
    #[derive(Debug, Deserialize)]
    struct Sums {
        sums: Vec<Option<Decimal>>,
    }
    for spaces in 0..20 {
        let json = format!("[{{\"sums\":{}[123456789012345.67]}}]", " ".repeat(spaces));
        let read = all(JsonArray::<Sums>::from(file("a.json", json))).clean();
        assert_eq!(read[0].sums[0].unwrap().to_string(), "123456789012345.67");
    }
}

#[test]
fn a_decimal_beside_a_flattened_field_keeps_its_digits() {
    #[derive(Debug, Deserialize)]
    struct Sum {
        sum: Decimal,
        #[serde(flatten)]
        rest: Number,
    }
    let json = r#"{"sum":12345678901234567.89,"n":1}"#;
    let read = all(JsonLines::<Sum>::from(file("a.jsonl", json))).clean();
    assert_eq!((read[0].sum.to_string().as_str(), read[0].rest.n), ("12345678901234567.89", 1));
}
