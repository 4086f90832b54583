//! What lies under every format: several files, compression and encodings.

use batch_core::prelude::*;

use crate::support::*;

const CSV: &str = "id,full_name\n1,José\n";

#[test]
fn a_pattern_is_one_input_in_which_each_file_has_its_own_form() {
    file("in/b.csv", "\u{FEFF}Full Name;ID\r\nBo;2\r\n");
    file("in/a.csv", "id,full_name\n1,Ana");
    file("in/c.jsonl.gz", gzip(r#"{"id":3,"full_name":"Cy"}"#));
    file("in/d.JSON.zst", zstd(r#"[{"id":4,"full_name":"Di"}]"#));
    file("in/e.xml", "<all><one id='5' full_name='Ed'/></all>");
    file("in/f.tsv", "id\tfull_name\n6\tFay, Jr\n");
    let reader = || FileReader::<Person>::matching(path("in/*"));
    assert_eq!(
        Vec::from_iter(all(reader()).clean().iter().map(|person| person.id)),
        [1, 2, 3, 4, 5, 6]
    );
    check_restarts(reader);

    file("in/notes.txt", "");
    assert_eq!(all(reader()).fails(&["notes.txt", "extension"]), []);
}

#[test]
fn missing_input_fails_before_anything_is_read() {
    let paths = [file("a.csv", CSV), path("b.csv")];
    assert_eq!(all(Csv::<Person>::from_files(paths)).fails(&["b.csv"]), []);
    all(Lines::matching(path("*.txt"))).fails(&["no file matches", "*.txt"]);
    all(Lines::from(path(""))).fails(&["directory"]);
}

#[test]
fn every_member_of_an_archive_is_read() {
    for (name, pack) in [("a.gz", gzip as fn(&'static str) -> _), ("a.zst", zstd)] {
        let reader = Lines::from(file(name, [pack("a\n\n"), pack("b")].concat()));
        assert_eq!(all(reader).clean(), ["a", "", "b"]);
    }
}

#[test]
fn an_archive_cut_anywhere_fails_and_yields_no_part_of_a_record() {
    for (name, whole) in [("a.gz", gzip("one\ntwo")), ("a.zst", zstd("one\ntwo"))] {
        for length in 0..whole.len() {
            let lines = all(Lines::from(file(name, &whole[..length]))).fails(&[name, "cut short"]);
            assert!(lines.is_empty() || lines == ["one"], "{lines:?}");
        }
    }
}

#[test]
fn invalid_bytes_spoil_their_record_only_and_name_the_remedy() {
    for (name, content) in [
        ("a.csv", &b"id,full_name\n1,Jos\xE9\n2,Bo\n"[..]),
        ("a.jsonl", b"\n{\"id\":1,\"full_name\":\"Jos\xE9\"}\n{\"id\":2,\"full_name\":\"Bo\"}"),
        ("a.json", b"[\n{\"id\":1,\"full_name\":\"Jos\xE9\"},{\"id\":2,\"full_name\":\"Bo\"}]"),
        ("a.xml", b"<a>\n<b id='1' full_name='Jos\xE9'/><b id='2' full_name='Bo'/></a>"),
    ] {
        let reader = || FileReader::<Person>::from(file(name, content));
        let good = all(reader()).one_bad(&["line 2", r"\xE9", "UTF-8", ".encoding("]);
        assert_eq!(good, [person(2, "Bo")]);
        assert_eq!(
            all(reader().encoding("windows-1252")).clean(),
            [person(1, "José"), person(2, "Bo")]
        );
    }
    all(Lines::from(file("cut.txt", b"Jos\xC3"))).one_bad(&[r"\xC3"]);
    all(Lines::from(file("a.txt", "")).encoding("klingon")).fails(&["`klingon`"]);
}

#[test]
fn a_byte_order_mark_overrides_the_encoding() {
    let marked = format!("\u{FEFF}{CSV}");
    let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for content in [little, big, marked.into_bytes()] {
        let reader = Csv::<Person>::from(file("a.csv", content)).encoding("shift_jis");
        assert_eq!(all(reader).clean(), [person(1, "José")]);
    }
}

#[test]
fn utf16_without_a_mark_must_be_named() {
    let content: Vec<_> = "id,full_name\n1,Ana".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reader = || Csv::<Person>::from(file("a.csv", &content));
    all(reader()).fails(&["utf-16le"]);
    assert_eq!(all(reader().encoding("utf-16le")).clean(), [person(1, "Ana")]);
}

#[test]
fn the_size_limit_is_exact() {
    let lines =
        |length| Lines::from(file("a.txt", "x".repeat(length) + "\r\ny")).max_record_size(200_000);
    assert_eq!(all(lines(200_000)).clean().len(), 2);
    all(lines(200_001)).fails(&["line 1", "200000 bytes", "max_record_size"]);
}

#[test]
fn progress_follows_the_stored_bytes() {
    use batch_core::item::{Reader, Trail};
    let mut reader = Lines::from_files([file("a", "1\n2\n3\n"), file("b", "4\n")]);
    let shares = batch_core::testing::Test::new().with_context(|context| {
        reader.open(None, context).unwrap();
        [(); 4].map(|()| {
            reader.read(&mut Trail::default(), context).map(|_| reader.progress()).unwrap()
        })
    });
    assert_eq!(shares, [0.25, 0.5, 0.75, 1.0].map(Some));
}
