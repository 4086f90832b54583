//! What each format writes, and what it refuses.

use std::collections::BTreeMap;

use batch_core::prelude::*;
use batch_core::testing::Test;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Row, refusals, rows, text};

#[test]
fn each_extension_gives_its_format() {
    let declaration = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>";
    let xml = |body| format!("{declaration}\n<items>\n{body}</items>\n");
    let cases = [
        ("csv", "id,text\n1,\"a,\"\"b\"\"<\"\n".into(), "\n".into()),
        ("tsv", "id\ttext\n1\t\"a,\"\"b\"\"<\"\n".into(), "\n".into()),
        ("jsonl", "{\"id\":1,\"text\":\"a,\\\"b\\\"<\"}\n".into(), String::new()),
        ("json", "[\n{\"id\":1,\"text\":\"a,\\\"b\\\"<\"}\n]\n".into(), "[]\n".into()),
        ("xml", xml("<item><id>1</id><text>a,\"b\"&lt;</text></item>\n"), xml("")),
    ];
    for (extension, one, none) in cases {
        for (items, expected) in [(rows(["a,\"b\"<"]), one), (Vec::new(), none)] {
            let (mut test, name) = (Test::new(), &format!("out.{extension}"));
            write_all!(test, items.clone(), Row, name, |path| FileWriter::to(path)).completed();
            assert_eq!(text(test.path(name)), expected);
            assert_eq!(read_all!(test, Row, name, |path| FileReader::<Row>::from(path)), items);
        }
    }
}

#[test]
fn an_unknown_extension_fails_before_anything_is_made() {
    let mut test = Test::new();
    let error = write_all!(test, rows(["a"]), Row, "new/out.txt", |path| FileWriter::to(path));
    assert!(error.failed().contains("the extension names no format"));
    assert!(!test.path("new").exists());
}

#[test]
fn csv_takes_given_names_or_none_and_a_delimiter() {
    let mut test = Test::new();
    for (items, expected) in [(rows(["a;b"]), "No;Word\r\n1;\"a;b\"\r\n"), (vec![], "No;Word\r\n")]
    {
        write_all!(test, items, Row, "a.csv", |path| {
            CsvWriter::to(path).columns(["No", "Word"]).delimiter(';').crlf()
        })
        .completed();
        assert_eq!(text(test.path("a.csv")), expected);
    }
    write_all!(test, rows(["a"]), Row, "b.csv", |path| CsvWriter::to(path).no_header()).completed();
    assert_eq!(text(test.path("b.csv")), "1,a\n");
    let short =
        write_all!(test, rows(["a"]), Row, "c.csv", |path| CsvWriter::to(path).columns(["No"]));
    assert!(short.failed().contains("`columns` has 1 names, but an item has 2 fields"));
}

#[test]
fn csv_never_puts_a_value_under_the_wrong_name() {
    #[derive(Clone, Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        a: Option<u8>,
        b: Option<f64>,
    }
    let mut test = Test::new();
    let items = [Sparse { a: None, b: Some(1.0) }, Sparse { a: None, b: None }];
    write_all!(test, items, Sparse, "a.csv", |path| CsvWriter::to(path)).completed();
    assert_eq!(text(test.path("a.csv")), "a,b\n,1.0\n\"\",\n");

    let maps = [
        json!({"a": 1, "b": 2, "c": 3}),
        json!({"c": 6}),
        json!({"a": 7, "z": 8}),
        json!({"a": [1]}),
        json!({"a": 9}),
        json!([1, 2]),
    ];
    let outcome = write_all!(test, maps, Value, "b.csv", |path| CsvWriter::to(path));
    assert_eq!(text(test.path("b.csv")), "a,b,c\n1,2,3\n,,6\n9,,\n");
    assert_eq!(outcome.skips.len(), 3);
    assert!(outcome.skips[1].error.contains("`a` holds several values"));
}

#[test]
fn maps_keep_their_columns_with_no_header() {
    let mut test = Test::new();
    let maps = [json!({"a": 1, "b": 2}), json!({"b": 4})];
    write_all!(test, maps, Value, "a.csv", |path| CsvWriter::to(path).no_header()).completed();
    assert_eq!(text(test.path("a.csv")), "1,2\n,4\n");
}

#[test]
fn csv_has_several_record_types() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Line {
        D(Row),
        T { count: u32 },
        End,
    }
    let mut test = Test::new();
    let lines = [Line::D(rows(["a"]).remove(0)), Line::T { count: 1 }, Line::End];
    write_all!(test, lines.clone(), Line, "a.csv", |path| CsvWriter::to(path)).completed();
    assert_eq!(text(test.path("a.csv")), "D,1,a\nT,1\nEnd\n");
    assert_eq!(read_all!(test, Line, "a.csv", |path| Csv::<Line>::from(path)), lines);
}

#[test]
fn a_formula_stays_text_only_for_a_spreadsheet() {
    let mut test = Test::new();
    let items = rows(["=1+1", " @a", "-1+1", "-1.50", "a;=1"]);
    write_all!(test, items.clone(), Row, "a.csv", |path| CsvWriter::to(path).spreadsheet())
        .completed();
    let expected =
        "\u{feff}\"id\",\"text\"\n1,\"'=1+1\"\n2,\"' @a\"\n3,\"'-1+1\"\n4,\"-1.50\"\n5,\"a;=1\"\n";
    assert_eq!(text(test.path("a.csv")), expected);
    write_all!(test, items, Row, "b.csv", |path| CsvWriter::to(path)).completed();
    assert!(text(test.path("b.csv")).starts_with("id,text\n1,=1+1\n"));
}

#[test]
fn json_is_what_serde_json_writes() {
    #[derive(Clone, Serialize)]
    enum Shape {
        Unit,
        Newtype(Option<char>),
        Tuple(i128, f32),
        Struct {
            #[serde(rename = "a\"b")]
            date: Date,
            empty: Vec<()>,
        },
        Maps(BTreeMap<i8, bool>, BTreeMap<String, ()>),
        Raw(Box<serde_json::value::RawValue>),
    }
    let items = [
        Shape::Unit,
        Shape::Newtype(Some('\n')),
        Shape::Tuple(i128::MIN, 0.1),
        Shape::Struct { date: Date::constant(2027, 1, 2), empty: vec![] },
        Shape::Maps([(-1, true), (2, false)].into(), [].into()),
        Shape::Raw(serde_json::from_str("[1,\n 2]").unwrap()),
    ];
    let line = |item| serde_json::to_string(item).unwrap().replace('\n', "") + "\n";
    let expected: String = items.iter().map(line).collect();
    let mut test = Test::new();
    write_all!(test, items, Shape, "a.jsonl", |path| JsonLinesWriter::to(path)).completed();
    assert_eq!(text(test.path("a.jsonl")), expected);
}

#[test]
fn json_refuses_what_is_not_a_number() {
    #[derive(Clone, Serialize)]
    struct Reading {
        values: Vec<f64>,
    }
    let mut test = Test::new();
    let items = [f64::NAN, 1.5, f64::INFINITY, 2.0].map(|value| Reading { values: vec![value] });
    let outcome = write_all!(test, items, Reading, "a.json", |path| JsonArrayWriter::to(path));
    assert_eq!(text(test.path("a.json")), "[\n{\"values\":[1.5]},\n{\"values\":[2.0]}\n]\n");
    assert!(refusals(&outcome.skips).contains("column `values`, value \"NaN\""));
}

#[test]
fn xml_has_the_chosen_names_and_one_element_an_item() {
    let mut test = Test::new();
    let items = [json!({"@id": 1, "c": "x"}), json!({"c": "\u{1}"}), json!([1, 2]), json!([])];
    let outcome = write_all!(test, items, Value, "a.xml", |path| XmlWriter::to(path)
        .root("all")
        .element("c"));
    assert!(text(test.path("a.xml")).ends_with("?>\n<all>\n<c id=\"1\"><c>x</c></c>\n</all>\n"));
    assert!(outcome.skips.len() == 3 && outcome.skips[0].error.contains("U+0001"));
    let bad = write_all!(test, rows(["a"]), Row, "b.xml", |path| XmlWriter::to(path).root("a b"));
    assert!(bad.failed().contains("\"a b\" cannot name an element"));
}

#[test]
fn a_line_break_needs_multiline() {
    let mut test = Test::new();
    let items = ["a\nb", "", "c\r"];
    let outcome = write_all!(test, items, &'static str, "a", |path| LinesWriter::to(path));
    assert_eq!((text(test.path("a")).as_str(), outcome.skips.len()), ("\n", 2));
    write_all!(test, ["a\nb"], &'static str, "b", |path| LinesWriter::to(path).multiline().crlf())
        .completed();
    assert_eq!(text(test.path("b")), "a\r\nb\r\n");
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FixedLayout)]
#[fixed(width = 16)]
struct Payment {
    #[fixed(at = 9..=14, pad = '0', decimals = 2)]
    amount: f64,
    #[fixed(at = 2..=5, pad = '*')]
    name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FixedLayout)]
struct Count {
    #[fixed(at = 2..=4)]
    count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FixedLayout)]
enum BankLine {
    #[fixed(prefix = "D")]
    Payment(Payment),
    #[fixed(prefix = "T")]
    Trailer(Count),
}

#[test]
fn fixed_width_pads_and_never_cuts_or_rounds() {
    let pay = |name: Option<&str>, amount| {
        BankLine::Payment(Payment { amount, name: name.map(Into::into) })
    };
    let good = [pay(Some("Zoë"), -12.5), pay(None, 0.0)];
    let bad = [
        pay(Some("Maria"), 1.0),
        pay(Some("a*"), 1.0),
        pay(None, 1.005),
        pay(None, 1e4),
        pay(None, f64::NAN),
    ];
    let mut test = Test::new();
    let outcome = write_all!(test, [&good[..], &bad].concat(), BankLine, "a", |path| {
        FixedWidthWriter::to(path).footer(|count| BankLine::Trailer(Count { count }))
    });
    assert_eq!(text(test.path("a")), "DZoë*   -01250  \nD****   000000  \nT  2\n");
    assert!(refusals(&outcome.skips).contains("`name`, value \"Maria\": it takes 5 positions"));
    assert_eq!(
        read_all!(test, BankLine, "a", |path| FixedWidth::<BankLine>::from(path))[..2],
        good
    );
}

#[test]
fn fixed_width_writes_only_what_reads_back() {
    #[derive(Clone, Debug, PartialEq, Serialize, serde::Deserialize, FixedLayout)]
    struct Padded {
        #[fixed(at = 1..=3, pad = '-')]
        number: Option<i32>,
        #[fixed(at = 4..=6, pad = '*')]
        text: String,
    }
    let padded = |number, text: &str| Padded { number, text: text.into() };
    let good = [padded(Some(12), "*a"), padded(None, ""), padded(Some(191), "12")];
    let bad = [padded(Some(-12), ""), padded(Some(-1), ""), padded(None, "*12")];
    let mut test = Test::new();
    let outcome =
        write_all!(test, [&good[..], &bad].concat(), Padded, "a", |path| FixedWidthWriter::to(
            path
        ));
    assert_eq!(refusals(&outcome.skips).matches("from its padding").count(), bad.len());
    assert_eq!(read_all!(test, Padded, "a", |path| FixedWidth::<Padded>::from(path)), good);

    #[derive(Clone, Serialize, FixedLayout)]
    struct Note {
        #[fixed(at = 1..=3)]
        text: &'static str,
    }
    let blank = ["", "\t"].map(|text| Note { text });
    let outcome = write_all!(test, blank, Note, "b", |path| FixedWidthWriter::to(path));
    assert_eq!(refusals(&outcome.skips).matches("a blank line is no record").count(), 2);
}

#[test]
fn fixed_width_counts_the_bytes_of_its_encoding() {
    #[derive(Clone, Serialize, FixedLayout)]
    #[fixed(bytes)]
    struct City {
        #[fixed(at = 1..=5)]
        name: &'static str,
        #[fixed(at = 6..=9, pad = '0')]
        code: u32,
    }
    let mut test = Test::new();
    let items = ["東京", "東京都"].map(|name| City { name, code: 42 });
    let outcome =
        write_all!(test, items, City, "a", |path| FixedWidthWriter::to(path).encoding("shift_jis"));
    assert_eq!(std::fs::read(test.path("a")).unwrap(), b"\x93\x8c\x8b\x9e 0042\n");
    assert_eq!(outcome.skips.len(), 1);
}

#[test]
fn a_character_that_the_encoding_lacks_is_never_replaced() {
    macro_rules! check {
        ($($encoding:literal => $bytes:expr,)*) => {$({
            let mut test = Test::new();
            let items = ["a", "é", "€", "¥"];
            write_all!(test, items, &'static str, "a", |path| LinesWriter::to(path).encoding($encoding)).completed();
            assert_eq!(std::fs::read(test.path("a")).unwrap(), $bytes, $encoding);
        })*};
    }
    check! {
        "windows-1252" => b"a\n\xe9\n\x80\n\xa5\n",
        "latin1" => b"a\n\xe9\n\xa5\n",
        "ascii" => b"a\n",
        "shift_jis" => b"a\n",
        "utf-16be" => b"\xfe\xff\0a\0\n\0\xe9\0\n\x20\xac\0\n\0\xa5\0\n",
    }
}

#[test]
fn rejects_can_be_mended_and_fed_back() {
    #[step]
    fn sift(input: &Path) -> impl ChunkStep {
        read(FileReader::<Row>::from(input).encoding("windows-1252"))
            .skip(9, when!(_))
            .write(JsonLinesWriter::to(input.with_file_name("good.jsonl")))
    }

    #[step(chunk = 1)]
    fn reject(path: &Path) -> impl ChunkStep {
        read(Skips::of::<sift>()).write(RejectsWriter::to(path))
    }

    #[job]
    fn import(input: PathBuf, rejects: PathBuf) -> JobResult {
        sift(&input)?;
        reject(&rejects)?;
        Ok(())
    }

    let inputs: [(&str, &[u8]); 3] = [
        ("csv", b"text;id\r\nJos\xe9;#1\r\nok;9\r\nb;#2\r\n"),
        ("json", b"[{\"id\":\"#1\",\"text\":\"Jos\xe9\"},{\"id\":9,\"text\":\"ok\"},{\"id\":\"#2\",\"text\":\"b\"}]"),
        ("xml", b"<r><i><id>#1</id><text>Jos\xe9</text></i><i><id>#2</id><text>b</text></i></r>"),
    ];
    for (extension, content) in inputs {
        let (mut test, name) = (Test::new(), &format!("rejects.{extension}"));
        let (input, rejects) = (test.file(&format!("in.{extension}"), content), test.path(name));
        test.run(import::with(input, rejects.clone())).completed();
        let mended = text(rejects).replace("\"#1\"", "1").replace("\"#2\"", "2").replace('#', "");
        test.file(name, mended);
        let again = read_all!(test, Row, name, |path| FileReader::<Row>::from(path)
            .encoding("windows-1252"));
        assert_eq!(again, rows(["José", "b"]), "{extension}");
    }
}
