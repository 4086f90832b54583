//! The format kit, and jobs on formats that a plugin adds.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use batch_core::ErrorKind;
use batch_core::format::{Binary, Decoder, Encoder, Format, Framing, Text, TextStyle};
use batch_core::item::{Fault, Reader, Trail, Writer};
use batch_core::prelude::*;
use batch_core::record::{Row, Value};
use batch_core::testing::{Detects, Point, Test};
use batch_tests::block_format::{self, Flaw};
use batch_tests::flat_store::FlatStore;
use serde::{Deserialize, Serialize};

type Outcome<T> = Result<T, Fault<RecordError>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FixedLayout)]
struct Order {
    #[fixed(at = 1..=4)]
    id: i64,
    #[fixed(at = 5..=12)]
    note: String,
}

fn orders(count: i64) -> Vec<Order> {
    (1..=count).map(|id| Order { id, note: format!("é {id}") }).collect()
}

/// A text format with lines like `id=1;note=x`.
#[derive(Clone)]
struct Pairs;

impl Decoder<Row> for Pairs {
    fn next(&mut self, text: &mut Text, trail: &mut Trail) -> Outcome<Option<Row>> {
        let Some(line) = text.peek_filled_line()? else { return Ok(None) };
        let mut row = Row::default();
        for pair in text.take(line, trail)?.split(';') {
            let (name, value) =
                pair.split_once('=').ok_or(RecordError::Malformed("no `=`".into()))?;
            row.push(Some(name), Value::Text(value));
        }
        Ok(Some(row))
    }

    fn is_sparse(&self) -> bool {
        true
    }
}

impl Encoder<Row> for Pairs {
    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn item(
        &mut self,
        row: &Row,
        _: bool,
        _: &[String],
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Outcome<()> {
        let pair = |column| format!("{}={}", row.name(column).unwrap(), row.value(column));
        out.extend(Vec::from_iter((0..row.len()).map(pair)).join(";").bytes());
        style.end_line(out);
        Ok(())
    }
}

fn test() -> Test {
    let pairs = Format::new().text_decoder(|| Pairs);
    let plugin = block_format::plugin(None).format("old", pairs.clone());
    Test::new().plugin(plugin.format("pairs", pairs.encoder(Pairs)))
}

#[step(chunk = 2)]
fn copy(pattern: &str, output: &str) -> impl ChunkStep {
    read(FileReader::<Order>::matching(pattern)).skip(5, when!(_)).write(FileWriter::to(output))
}

fn at(test: &Test, name: &str) -> String {
    test.path(name).to_str().unwrap().to_owned()
}

fn write<T, W: Writer<T>>(test: &Test, mut writer: W, items: &[T]) -> batch_core::Result<()> {
    test.with_context(|context| {
        writer.open(None, context)?;
        writer.write(items, context).map_err(Fault::into_error)?;
        writer.finish(context)?;
        writer.checkpoint()?;
        writer.publish()
    })
}

fn items<R: Reader>(test: &Test, reader: R) -> batch_core::Result<Vec<R::Item>> {
    test.with_context(|context| context.items(reader)?.collect())
}

#[test]
fn the_built_in_formats_pass_the_kit() {
    for (extension, detects) in [
        ("csv", Detects::Nothing),
        ("tsv", Detects::Nothing),
        ("jsonl", Detects::Nothing),
        ("json", Detects::Truncation),
        ("xml", Detects::Truncation),
        ("csv.gz", Detects::Changes),
        ("json.zst", Detects::Changes),
    ] {
        Test::new().check_format(extension, &orders(4), detects);
    }
    let (test, bytes) = (Test::new(), |test: &Test| fs::read(test.path("a")).unwrap());
    let sample = test.file("sample", "   1one     \n   2two     \n");
    test.check_decoder(&sample, |path| FixedWidth::<Order>::from(path), Detects::Nothing);
    test.check_decoder(&sample, |path| Lines::from(path), Detects::Nothing);
    test.check_writer(&orders(4), |test| FixedWidthWriter::to(test.path("a")), bytes);
    test.check_writer(&[1, 2, 3], |test| LinesWriter::to(test.path("a")), bytes);
}

#[test]
fn formats_on_the_public_api_pass_the_kit() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Typed {
        paid: bool,
        rate: Option<f64>,
        on: Date,
        price: Decimal,
        tags: Vec<u32>,
    }
    let typed = |n: u32| Typed {
        paid: n > 1,
        rate: (n > 0).then(|| 0.1 * f64::from(n)),
        on: Date::constant(2027, 1, 31),
        price: Decimal::new(n.into(), 2),
        tags: (0..n).collect(),
    };
    test().check_format("blk", &[0, 1, 2, 3].map(typed), Detects::Changes);
    test().check_format("pairs", &orders(4), Detects::Nothing);
    test().check_format("pairs.gz", &orders(4), Detects::Changes);
}

#[test]
fn each_faulty_twin_fails_the_kit() {
    for (flaw, promise) in [
        (Flaw::ResumesAtStartOfBlock, "resumed after record 1"),
        (Flaw::IgnoresChecksums, "the decoder gave other items and no error"),
        (Flaw::TakesNoFooterForNoRows, "cut short at byte 0, the decoder gave other items"),
        (Flaw::PanicsWithNoFooter, "cut short at byte 0"),
        (Flaw::NeverEnds, "more records than the file has"),
        (Flaw::NumbersRowsInMemory, "the output or the number of skips is wrong"),
        (Flaw::StampsTheTime, "the output or the number of skips is wrong"),
        (Flaw::DropsLastBlock, "does not read back what it wrote"),
    ] {
        let test = Test::new().plugin(block_format::plugin(Some(flaw)));
        let check = AssertUnwindSafe(|| test.check_format("blk", &orders(4), Detects::Changes));
        let panic = catch_unwind(check).expect_err(&format!("{flaw:?} passed"));
        let message = panic.downcast_ref::<String>().unwrap();
        assert!(message.contains(promise), "{flaw:?}: {message}");
    }
}

/// All that is under `out`, hidden files too.
fn output(test: &Test) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![test.path("out")]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(test.path("out")).unwrap().to_owned();
            assert!(!name.to_str().unwrap().starts_with('.'), "{name:?} is left over");
            found.insert(name, fs::read(&path).unwrap_or_default());
            folders.extend(path.is_dir().then_some(path));
        }
    }
    assert!(!found.is_empty());
    found
}

#[test]
fn the_bytes_of_several_files_do_not_depend_on_commits_rollbacks_or_crashes() {
    for name in ["a.blk", "a.csv", "a.json", "a.csv.zst", "a.json.gz"] {
        let numbered = |test: &Test| FileWriter::to(test.path("out").join(name)).roll_over(2);
        test().check_writer(&orders(5), numbered, output);
        let path = move |order: &Order| format!("{}/{}-{name}", order.id / 2, order.id);
        let each = |test: &Test| FileWriter::to(test.path("out")).file_per_item(path);
        test().check_writer(&orders(3), each, output);
    }
    let appended = |test: &Test| {
        if !test.path("out").exists() {
            test.file("out/old.csv", "id,note\n0,old");
        }
        FileWriter::to(test.path("out/old.csv")).append()
    };
    test().check_writer(&orders(4), appended, output);
}

#[test]
fn nor_do_they_past_the_buffer_and_across_compressed_blocks() {
    let large = [1, 2, 3].map(|id| Order { id, note: id.to_string().repeat(750_000) });
    for name in ["out/a.jsonl", "out/a.jsonl.gz", "out/a.jsonl.zst", "out/a.blk"] {
        test().check_writer(&large, |test| FileWriter::to(test.path(name)), output);
    }
}

#[test]
fn a_pattern_of_mixed_formats_resumes_anywhere_on_any_store() {
    let store = tempfile::tempdir().unwrap();
    let test = test().plugin(FlatStore::new(store.path()).plugin());
    for folder in [at(&test, "in"), "flat://s/in".into()] {
        for name in ["a.BLK", "b.csv", "c.2027.blk", "d.pairs.zst", "e.ndjson.Gz"] {
            write(&test, FileWriter::to(format!("{folder}/{name}")), &orders(4)).unwrap();
        }
        let reader = || FileReader::<Order>::matching(format!("{folder}/*"));
        assert_eq!(items(&test, reader()).unwrap(), vec![orders(4); 5].concat());
        test.check_reader(reader);
    }
}

#[test]
fn a_binary_input_that_has_changed_is_refused_on_any_store() {
    let store = tempfile::tempdir().unwrap();
    let test = test().plugin(FlatStore::new(store.path()).plugin());
    for file in [at(&test, "a.blk"), "flat://s/a.blk".into()] {
        write(&test, FileWriter::to(&file), &orders(4)).unwrap();
        let mut reader = FileReader::<Order>::from(&file);
        let checkpoint = test.with_context(|context| {
            reader.open(None, context).unwrap();
            reader.read(&mut Trail::default(), context).unwrap();
            reader.checkpoint().unwrap()
        });
        let other = Vec::from_iter(orders(4).into_iter().rev());
        write(&test, FileWriter::to(&file), &other).unwrap();
        let error =
            test.with_context(|context| reader.open(Some(checkpoint), context)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Changed, "{error}");
    }
}

#[test]
fn bad_records_are_skipped_with_their_places_across_a_crash() {
    let mut test = test();
    let rows =
        ["1", "2", "x", "4"].map(|id| BTreeMap::from([("ID", id), ("note", "n"), ("more", "m")]));
    write(&test, FileWriter::to(test.path("in/a.blk")), &rows).unwrap();
    test.file("in/b.pairs", "id=5;note=n\n\nnonsense\nID= 1,000,006;note=n\n");
    let (pattern, output) = (at(&test, "in/*"), at(&test, "out.blk"));
    test.crash::<copy>(Point::AfterCommit(1));
    assert_eq!(test.run(copy::with(&pattern, &output)).status, Status::Crashed);
    let outcome = test.run(copy::with(&pattern, &output));
    let skips = Vec::from_iter(outcome.skips.iter().map(|skip| (skip.place.clone(), skip.text())));
    let expected =
        [("in/a.blk, row 3", r#"{"ID":"x","note":"n"}"#), ("in/b.pairs, line 3", "nonsense")];
    assert_eq!(skips, expected.map(|(place, raw)| (at(&test, place), raw.to_owned())));
    assert_eq!(outcome.completed().written, 5);
    let written = items(&test, FileReader::<Order>::from(output)).unwrap();
    assert!(written.iter().map(|order| order.id).eq([1, 2, 4, 5, 1_000_006]));
}

#[test]
fn an_outside_text_format_gets_the_options_of_the_reader_and_the_writer() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Price {
        née: f64,
    }
    let test = test();
    let path = test.path("a.pairs");
    let writer = FileWriter::to(&path).encoding("windows-1252").crlf().header("Prices");
    write(&test, writer, &[BTreeMap::from([("née", "1.234")])]).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"Prices\r\nn\xE9e=1.234\r\n");
    let reader = || FileReader::<Price>::from(&path).encoding("windows-1252").skip_lines(1);
    assert_eq!(items(&test, reader().decimal_comma()).unwrap(), [Price { née: 1234.0 }]);
    let error = items(&test, reader().max_record_size(4)).unwrap_err();
    assert!(error.to_string().contains("line 2: the record that starts here is longer"), "{error}");
}

#[test]
fn what_a_format_cannot_do_is_refused() {
    let test = test();
    let to = |name| FileWriter::to(test.path(name));
    for (writer, words) in [
        (to("a.blk").append(), "one record a line"),
        (to("a.blk").header("x"), "one record a line"),
        (to("each").file_per_item(|_: &Order| "a.blk").footer(|_| "x"), "one record a line"),
        (to("a.blk").encoding("utf-16le"), "a format that is text"),
        (to("a.blk").crlf(), "a format that is text"),
        (to("a.blk.gz"), "a format that is text"),
        (to("a.old"), "cannot be written"),
        (to("a.csv.bak"), "Use .blk, .old, .pairs, .csv,"),
        (to("a.gz"), "names no format"),
    ] {
        let error = write(&test, writer, &orders(1)).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert_eq!(
        fs::read_dir(test.path("")).unwrap().flatten().filter(|it| it.path().is_file()).count(),
        0
    );
    let from = |name| FileReader::<Order>::from(test.file(name, ""));
    for (reader, words) in [
        (from("a.blk").skip_lines(1), "a.blk: `encoding` and `skip_lines` need"),
        (from("a.blk.zst"), "Decompress the file first"),
        (from("a"), "Use .blk, .old, .pairs, .csv,"),
    ] {
        let error = items(&test, reader).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_missing_column_fails_the_step_unless_its_field_has_a_default() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Noted {
        #[serde(default)]
        count: u8,
        id: i64,
        note: Option<String>,
    }
    let test = test();
    let read = |row: &[(&str, serde_json::Value)], is_spelled: bool| {
        let path = test.path("a.blk");
        write(&test, FileWriter::to(&path), &[BTreeMap::from_iter(row.to_vec())]).unwrap();
        let reader = FileReader::<Noted>::from(path);
        let mut reader = if is_spelled { reader.decimal_comma() } else { reader };
        test.with_context(|context| {
            reader.open(None, context).unwrap();
            reader.read(&mut Trail::default(), context)
        })
    };
    let (id, note) = (|| ("ID", 7.into()), |name| (name, "n".into()));
    for is_spelled in [false, true] {
        let item = read(&[id(), note("Note")], is_spelled).unwrap();
        assert_eq!(item, Some(Noted { count: 0, id: 7, note: Some("n".into()) }));
        assert!(matches!(read(&[note("id"), note("note")], is_spelled), Err(Fault::Record(_))));
        for (row, words) in [
            (vec![id()], "a.blk: there is no column `note`"),
            (vec![note("note")], "a.blk: there is no column `id`"),
            (vec![id(), note("Note"), note("NOTE")], "could both be `note`"),
        ] {
            let Err(Fault::Fatal(error)) = read(&row, is_spelled) else { panic!("{words}") };
            assert!(error.to_string().contains(words), "{error}");
        }
    }
    // The rows of a sparse format have no columns in common.
    let mut reader = FileReader::<Noted>::from(test.file("a.pairs", "note=n\nid=1\n"));
    test.with_context(|context| {
        reader.open(None, context).unwrap();
        let mut next = || reader.read(&mut Trail::default(), context);
        assert!(matches!(next(), Err(Fault::Record(_))));
        assert_eq!(next().unwrap(), Some(Noted { count: 0, id: 1, note: None }));
    });
}

#[test]
fn a_decoder_cannot_hide_an_outage_or_the_rest_of_a_text() {
    struct Careless;

    impl Decoder<Row, Binary> for Careless {
        fn next(&mut self, input: &mut Binary, _: &mut Trail) -> Outcome<Option<Row>> {
            Ok(input.read_exact(&mut [0]).ok().map(|()| Row::default()))
        }
    }

    impl Decoder<Row> for Careless {
        fn next(&mut self, _: &mut Text, _: &mut Trail) -> Outcome<Option<Row>> {
            Ok(None)
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let mut store = FlatStore::new(folder.path());
    store.put("s/a.bin", "x");
    store.before = Arc::new(|call| match call {
        "read" => Err(batch_core::Error::transient("the line is down")),
        _ => Ok(()),
    });
    let plugin = store.plugin().format("bin", Format::new().binary_decoder(|| Careless));
    let test = Test::new().plugin(plugin.format("txt", Format::new().text_decoder(|| Careless)));
    let error = items(&test, FileReader::<()>::from("flat://s/a.bin")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Transient, "{error}");
    let error = items(&test, FileReader::<()>::from(test.file("a.txt", "x\n"))).unwrap_err();
    assert!(error.to_string().contains("line 1: the decoder has ended"), "{error}");
}

#[test]
fn rejects_are_not_given_the_name_of_a_binary_format() {
    let test = test();
    let error = write(&test, RejectsWriter::to(test.path("rejects.blk")), &[]).unwrap_err();
    assert!(error.to_string().contains("Name the file .jsonl"), "{error}");
}
