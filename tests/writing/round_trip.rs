//! Awkward text reads back the same from every format, unless the writer refused it.

use batch_core::prelude::*;
use batch_core::testing::Test;

use crate::support::{Row, rows, text};

const PIECES: &[&str] = &[
    ",", ";", "\t", "|", "\"", "'", "\n", "\r", "\r\n", " ", "<", ">", "&", "]]>", "&amp;", "\\",
    "=", "#", "\0", "\u{1}", "\u{1a}", "\u{7f}", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}",
    "\u{fffd}", "\u{ffff}", "é", "東", "😀", "a", "word", "0", "007", "null", "id",
];

fn awkward(seed: u64) -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text =
        |_| (0..random.usize(..7)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
    rows((0..60).map(&mut text).collect::<Vec<String>>())
}

macro_rules! round_trip {
    ($($test:ident: $name:literal, |$path:ident| $writer:expr, $reader:expr, $holds:expr;)*) => {$(
        #[test]
        fn $test() {
            for seed in 0..8 {
                let (mut test, mut items) = (Test::new(), awkward(seed));
                write_all!(test, items.clone(), Row, $name, |$path| $writer).completed();
                items.retain(|row| $holds(row.text.as_str()));
                assert_eq!(read_all!(test, Row, $name, |$path| $reader), items, "seed {seed}");
            }
        }
    )*};
}

fn anything(_: &str) -> bool {
    true
}

fn xml_holds(text: &str) -> bool {
    !text.contains(['\0', '\u{1}', '\u{1a}', '\u{ffff}'])
}

fn field_holds(text: &str) -> bool {
    text.chars().count() <= 12 && !text.contains(['\n', '\r']) && !text.ends_with(' ')
}

round_trip! {
    csv: "a.csv", |path| CsvWriter::to(path), Csv::<Row>::from(path), anything;
    tsv_in_utf16: "a.tsv", |path| CsvWriter::to(path).encoding("utf-16le").crlf(), Csv::<Row>::from(path), anything;
    csv_without_header: "a.csv.gz", |path| CsvWriter::to(path).no_header(), Csv::<Row>::from(path).no_header(), anything;
    json_lines: "a.zst", |path| JsonLinesWriter::to(path), JsonLines::<Row>::from(path), anything;
    json_array: "a", |path| JsonArrayWriter::to(path), JsonArray::<Row>::from(path), anything;
    xml: "a", |path| XmlWriter::to(path), Xml::<Row>::from(path), xml_holds;
    xml_in_utf16: "a", |path| XmlWriter::to(path).encoding("utf-16be"), Xml::<Row>::from(path), xml_holds;
    fixed_width: "a", |path| FixedWidthWriter::to(path), FixedWidth::<Row>::from(path), field_holds;
}

fn texts(seed: u64) -> Vec<String> {
    awkward(seed).into_iter().map(|row| row.text).collect()
}

#[test]
fn lines() {
    for seed in 0..8 {
        let (mut test, mut items) =
            (Test::new(), [vec!["\u{feff}first".into()], texts(seed)].concat());
        write_all!(test, items.clone(), String, "a", |path| LinesWriter::to(path)).completed();
        items.retain(|line| !line.contains(['\n', '\r']));
        assert_eq!(read_all!(test, String, "a", |path| Lines::from(path)), items, "seed {seed}");
    }
}

#[test]
fn json_escapes_as_serde_json_does_at_every_position() {
    let at =
        |piece, position| format!("{}{piece}{}", "x".repeat(position), "y".repeat(position % 7));
    let items: Vec<_> =
        PIECES.iter().flat_map(|piece| (0..19).map(move |position| at(piece, position))).collect();
    let expected: String =
        items.iter().map(|item| serde_json::to_string(item).unwrap() + "\n").collect();
    let mut test = Test::new();
    write_all!(test, items, String, "a", |path| JsonLinesWriter::to(path)).completed();
    assert_eq!(text(test.path("a")), expected);
}

#[test]
fn compressed_files_of_several_blocks_read_back() {
    let items: Vec<_> = (0..4).map(|digit| digit.to_string().repeat((1 << 19) - 1)).collect();
    for name in ["a.gz", "a.zst"] {
        let mut test = Test::new();
        write_all!(test, items.clone(), String, name, |path| LinesWriter::to(path)).completed();
        assert!(read_all!(test, String, name, |path| Lines::from(path)) == items);
    }
}
