//! Seeded random input. Set `BATCH_FUZZ_CASES` for a longer run.

use std::collections::BTreeMap;

use batch_core::prelude::*;
use fastrand::Rng;
use serde::Deserialize;

use crate::restart::SAMPLES;
use crate::support::*;

fn cases() -> impl Iterator<Item = (u64, Rng)> {
    let count = std::env::var("BATCH_FUZZ_CASES").map_or(300, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

fn pieces(rng: &mut Rng, most: usize, from: &[&str]) -> String {
    (0..rng.usize(..=most)).map(|_| from[rng.usize(..from.len())]).collect()
}

fn awkward_text(rng: &mut Rng) -> String {
    let plain = "a stretch of plain text";
    pieces(
        rng,
        8,
        &["a", plain, ",", ";", "\"", "\n", "\r", "\r\n", " ", "\t", "é", "😀", "\0", "\\", "%E9"],
    )
}

#[test]
fn well_formed_csv_reads_as_the_csv_crate_reads_it() {
    for (seed, mut rng) in cases() {
        let delimiter = b",;\t|"[rng.usize(..4)];
        let mut writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .flexible(true)
            .quote_style([csv::QuoteStyle::Necessary, csv::QuoteStyle::Always][rng.usize(..2)])
            .terminator([csv::Terminator::CRLF, csv::Terminator::Any(b'\n')][rng.usize(..2)])
            .from_writer(Vec::new());
        for _ in 0..rng.usize(1..8) {
            let mut row: Vec<_> = (0..rng.usize(1..8)).map(|_| awkward_text(&mut rng)).collect();
            // Only this reader passes over a row that is blank.
            rng.choice(&mut row).unwrap().push('x');
            writer.write_record(row).unwrap();
        }
        let bytes = writer.into_inner().unwrap();
        let mut theirs = csv::ReaderBuilder::new();
        let theirs =
            theirs.delimiter(delimiter).flexible(true).has_headers(false).from_reader(&*bytes);
        let expected: Vec<Vec<String>> = theirs.into_deserialize().map(Result::unwrap).collect();
        let ours =
            Csv::<Vec<String>>::from(file("a.csv", &bytes)).no_header().delimiter(delimiter.into());
        assert_eq!(all(ours).clean(), expected, "seed {seed}");
    }
}

#[test]
fn json_reads_as_serde_json_reads_it_on_the_careful_path_too() {
    fn value(rng: &mut Rng, depth: u8) -> serde_json::Value {
        match rng.u8(..if depth == 0 { 5 } else { 7 }) {
            0 => ().into(),
            1 => rng.bool().into(),
            2 => rng.i64(..).into(),
            3 => (rng.f64() * 10f64.powi(rng.i32(-30..30))).into(),
            4 => awkward_text(rng).into(),
            5 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
            _ => (0..rng.u8(..4)).map(|_| (awkward_text(rng), value(rng, depth - 1))).collect(),
        }
    }
    for (seed, mut rng) in cases() {
        let values: Vec<_> = (0..rng.u8(..6)).map(|_| value(&mut rng, 3)).collect();
        let json = if rng.bool() {
            serde_json::to_vec(&values)
        } else {
            serde_json::to_vec_pretty(&values)
        };
        let path = file("a.json", json.unwrap());
        let reader = || JsonArray::<serde_json::Value>::from(&path);
        assert_eq!(all(reader()).clean(), values, "seed {seed}");
        assert_eq!(all(reader().decimal_comma()).clean(), values, "seed {seed}");
    }
}

#[test]
fn a_record_may_lie_anywhere_across_two_blocks() {
    const BLOCK: usize = 64 * 1024;
    for (name, opening, rest) in [
        (
            "a.csv",
            "id,full_name\n",
            &b"\r\n1,\"\xF0\x9F\x98\x80\"\"\r\n\"\r\n2,\xF0\x9F\r\nx,\r\n"[..],
        ),
        ("a.jsonl", "", b"\r\n{\"id\":1,\"full_name\":\"\xC3\xA9\"}\r\n{}\r\n"),
        (
            "a.json",
            "[\n",
            b"{\"id\":1,\"x\":[-1.5e+3,true],\"full_name\":\"\\ud83d\\ude00\"},\n123,-1.5]",
        ),
        (
            "a.xml",
            "<a>\n",
            b"<!--c--><p id='1'><full_name><![CDATA[x]]>&amp;\r\n</full_name></p><p/></a>",
        ),
    ] {
        let read = |spaces| {
            let content = [opening.as_bytes(), &vec![b' '; spaces], rest].concat();
            let read = all(FileReader::<Person>::from(file(name, content)));
            assert!(read.fatal.is_none() && read.items.len() == 1, "{name}, {spaces}: {read:?}");
            (read.items, read.bad)
        };
        let expected = read(0);
        for before in 0..=rest.len() {
            assert_eq!(read(BLOCK - opening.len() - before), expected, "{name}, {before}");
        }
    }
}

#[derive(Debug, PartialEq, Deserialize, FixedLayout)]
#[fixed(bytes)]
struct Fixed {
    #[fixed(at = 1..=2, decimals = 3)]
    amount: Option<f64>,
    #[fixed(at = 3..=5, pad = '*')]
    text: String,
}

/// Whatever the bytes, a reader ends without a panic, and a restart gives what was left.
#[test]
fn damaged_files_cause_no_panic_and_resume_alike() {
    fn check<R: batch_core::item::Reader<Item: PartialEq + std::fmt::Debug>>(
        seed: u64,
        make: impl Fn() -> R,
    ) {
        let whole = all(make());
        if whole.fatal.is_none() && !whole.items.is_empty() {
            let rest = from(make(), after(make(), 1));
            assert!(rest.fatal.is_none(), "seed {seed}: {rest:?}");
            assert!(
                whole.items.ends_with(&rest.items) && whole.bad.ends_with(&rest.bad),
                "seed {seed}"
            );
            assert_eq!(rest.items.len() + rest.bad.len() + 1, whole.items.len() + whole.bad.len());
        }
    }
    let marks = b"\"',;\t\r\n <>/!?&#[]{}:\\-.0e\0\xE9\xF0\xFF\xFE";
    for (seed, mut rng) in cases() {
        for (extension, content) in SAMPLES {
            let mut bytes = content.as_bytes().to_vec();
            for _ in 0..rng.usize(1..6) {
                let at = rng.usize(..=bytes.len());
                let end = (at + rng.usize(..3)).min(bytes.len());
                let mut byte =
                    |_| if rng.bool() { marks[rng.usize(..marks.len())] } else { rng.u8(..) };
                bytes.splice(at..end, (0..seed % 3).map(&mut byte).collect::<Vec<_>>());
            }
            let path = file(&format!("a.{extension}"), bytes);
            let encoding =
                ["utf-8", "utf-8", "utf-8", "shift_jis", "gb18030", "utf-16le"][rng.usize(..6)];
            check(seed, || FileReader::<Person>::from(&path).encoding(encoding));
            check(seed, || FileReader::<BTreeMap<String, Option<String>>>::from(&path));
            check(seed, || Csv::<(String, String)>::from(&path).no_header());
            check(seed, || FixedWidth::<Fixed>::from(&path).encoding(encoding));
        }
    }
}

#[test]
fn a_number_is_read_alike_by_every_type_and_no_value_causes_a_panic() {
    fn read<T: serde::de::DeserializeOwned + Send + 'static>(path: &Path) -> Option<T> {
        all(Csv::<(u8, T)>::from(path).no_header().delimiter(';')).items.pop().map(|row| row.1)
    }
    let parts = [
        "1", "0", "12", "234", "2027", "-", "+", ".", ",", " ", "/", "e", ":", "T", "Jan", "é",
        "年",
    ];
    for (seed, mut rng) in cases() {
        let text = pieces(&mut rng, 6, &parts);
        let path = file("a.csv", format!("1;{text}"));
        let float = read::<f64>(&path);
        if let Some(whole) = read::<i64>(&path) {
            assert_eq!(Some(whole as f64), float, "seed {seed}: {text:?}");
        }
        if let Some(decimal) = read::<Decimal>(&path) {
            assert_eq!(decimal.to_string().parse().ok(), float, "seed {seed}: {text:?}");
        }
        if let Some(time) = read::<batch_core::jiff::civil::DateTime>(&path) {
            assert_eq!(read(&path), Some(time.date()), "seed {seed}: {text:?}");
        }
    }
}
