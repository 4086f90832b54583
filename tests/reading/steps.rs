//! The readers in whole steps, with the writers.

use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
use serde::{Deserialize, Serialize};

use crate::restart::SAMPLES;
use crate::support::*;

#[step(chunk = 1)]
fn load(input: &Path, encoding: String) -> impl ChunkStep {
    read(FileReader::<Person>::from(input).encoding(encoding))
        .skip(10, when!(_))
        .write(JsonLinesWriter::to(input.with_extension("out")))
}

#[step]
fn load_groups(input: &Path) -> impl ChunkStep {
    read(Csv::<Person>::from(input).group_by(|person| person.id))
        .skip(10, when!(_))
        .write(JsonLinesWriter::to(input.with_extension("jsonl")))
}

/// The skipped records as one file, as `skips --raw` prints them.
fn as_file(skips: &[SkippedRecord]) -> Vec<u8> {
    let frame = &skips[0].frame;
    let records: Vec<_> = skips.iter().map(|skip| &skip.raw[..]).collect();
    let records = records.join(frame.separator.as_bytes());
    [frame.opening.as_bytes(), &records, frame.closing.as_bytes()].concat()
}

fn skips_of(input: &Path, encoding: &str) -> Vec<SkippedRecord> {
    let mut test = Test::new();
    test.collect::<load, Person>();
    test.run(load::with(input, encoding.into())).skips
}

#[test]
fn skipped_records_can_be_mended_and_fed_back() {
    for (extension, content) in SAMPLES {
        for encoding in [encoding_rs::UTF_8, encoding_rs::WINDOWS_1252] {
            let content = content.replace("Bo", "Bø").replace("Cy", "Cé").replace('3', "true");
            let input = file(&format!("a.{extension}"), encoding.encode(&content).0);
            let raw = String::from_utf8(as_file(&skips_of(&input, encoding.name()))).unwrap();
            std::fs::write(&input, raw.replace('x', "2").replace("true", "3")).unwrap();
            let again = all(FileReader::<Person>::from(&input).encoding(encoding.name()));
            assert_eq!(again.clean(), [person(2, "Bø"), person(3, "Cé")], "{raw}");
        }
    }
}

#[test]
fn a_skipped_record_keeps_its_invalid_bytes() {
    let skips = skips_of(&file("a.csv", b"id,full_name\r\n1,Jos\xE9 %E9 \xF0\x9F\r\n"), "utf-8");
    assert_eq!(skips[0].raw, b"1,Jos\xE9 %E9 \xF0\x9F");
    assert!(skips[0].place.ends_with("a.csv, line 2"));
}

#[test]
fn a_skipped_group_keeps_all_its_records() {
    let input = file("a.csv", "id,full_name\n1,a\n2,b\nx,c\n2,d\n3,e\n");
    let outcome = Test::new().run(load_groups::with(&input));
    assert_eq!(as_file(&outcome.skips), b"id,full_name\n2,b\nx,c\n2,d\n");
    assert_eq!(outcome.completed().written, 2);
}

#[test]
fn accepting_changes_goes_on_from_the_same_record_number() {
    for (extension, content) in SAMPLES {
        let mut test = Test::new();
        let (name, written) = (format!("a.{extension}"), test.collect::<load, Person>());
        let input = test.file(&name, content.replace('x', "2"));
        test.crash::<load>(Point::Item(3));
        test.run(load::with(&input, "utf-8".into()));
        test.file(&name, content.replace('x', "22").replace("Zoë", "Zoë Zorn"));
        assert_has(&test.run(load::with(&input, "utf-8".into())).failed(), &[&name, "has changed"]);
        test.run(Launch::from(load::with(&input, "utf-8".into())).accept_changes()).completed();
        assert_eq!(Vec::from_iter(written.items().iter().map(|person| person.id)), [1, 2, 3]);
    }
}

#[test]
fn accepting_changes_passes_over_no_new_file() {
    #[step(chunk = 1)]
    fn load_all(pattern: &Path) -> impl ChunkStep {
        read(Lines::matching(pattern)).write(LinesWriter::to(pattern.with_file_name("out")))
    }

    for gone in [&[][..], &["b.txt"], &["d.txt"]] {
        let mut test = Test::new();
        let call = load_all::with(&test.path("*.txt"));
        test.file("b.txt", "1\n");
        test.file("d.txt", "2\n3\n");
        test.fail::<load_all>(Point::Item(3));
        test.run(call.clone());
        gone.iter().for_each(|name| std::fs::remove_file(test.path(name)).unwrap());
        let new = test.file("a.txt", "new\n");
        let error = test.run(Launch::from(call.clone()).accept_changes()).failed();
        assert_has(&error, &["d.txt:", "Rename new files"]);
        std::fs::rename(new, test.path("e.txt")).unwrap();
        test.run(Launch::from(call).accept_changes()).completed();
        let written = std::fs::read_to_string(test.path("out")).unwrap();
        assert_eq!(written, if gone == ["d.txt"] { "1\n2\nnew\n" } else { "1\n2\n3\nnew\n" });
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Awkward {
    first: String,
    number: Option<f64>,
    last: String,
}

#[step]
fn copy(input: &Path, output: &Path) -> impl ChunkStep {
    read(FileReader::<Awkward>::from(input)).write(FileWriter::to(output))
}

#[test]
fn what_the_writers_write_reads_back_the_same() {
    let mut rng = fastrand::Rng::with_seed(1);
    let parts = [
        "a", ",", ";", "\"", "'", "\n", "\r", "\t", " ", "<", "&amp;", "]]>", "\\", "é😀",
        "\u{FEFF}",
    ];
    let mut text = || (0..rng.u8(..5)).map(|_| parts[rng.usize(..parts.len())]).collect();
    let number = |n: u32| (!n.is_multiple_of(2)).then_some(f64::from(n) / 7.0);
    let items: Vec<_> =
        (0..500).map(|n| Awkward { first: text(), number: number(n), last: text() }).collect();
    for items in [&items[..], &[]] {
        let input = file("in.json", serde_json::to_vec(items).unwrap());
        for extension in ["csv", "tsv", "jsonl", "json", "xml", "csv.gz", "xml.zst"] {
            let output = path(&format!("{}.{extension}", items.len()));
            Test::new().run(copy::with(&input, &output)).completed();
            let again = all(FileReader::<Awkward>::from(output)).clean();
            assert_eq!(again.len(), items.len(), "{extension}");
            again
                .iter()
                .zip(items)
                .for_each(|(again, item)| assert_eq!(again, item, "{extension}"));
        }
    }
}
