use batch_core::ErrorKind;
use batch_core::prelude::*;

use crate::support::*;

/// Three records in each format, the second of them bad.
pub const SAMPLES: [(&str, &str); 4] = [
    ("csv", "Title\r\nid;full_name\r\n1;\"Zoë\nZ\"\r\n\r\nx;Bo\r\n3;Cy"),
    (
        "jsonl",
        "{\"id\":1,\"full_name\":\"Zoë\"}\n\n{\"id\":\"x\",\"full_name\":\"Bo\"}\n{\"id\":3,\"full_name\":\"Cy\"}\n",
    ),
    (
        "json",
        "[{\"id\":1,\"full_name\":\"Zoë\"} ,\n{\"id\":\"x\",\"full_name\":\"Bo\"},{\"id\":3,\"full_name\":\"Cy\"}]\n",
    ),
    (
        "xml",
        "<a><p id='1' full_name='Zoë'/>\n<p><id>x</id><full_name>Bo</full_name></p><p id='3' full_name='Cy'/></a>",
    ),
];

#[track_caller]
fn assert_changed<T>(read: Read<T>, file: &str) {
    let error = read.fatal.expect("a refusal");
    assert_eq!(error.kind(), ErrorKind::Changed, "{error}");
    assert_has(&error.to_string(), &[&format!("{file}:"), ".accept_changes()", "new_instance"]);
}

#[test]
fn every_format_resumes_after_every_record() {
    for (extension, content) in SAMPLES {
        let wide = format!("\u{FEFF}{content}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (suffix, bytes) in
            [("", content.into()), ("", wide), (".gz", gzip(content)), (".zst", zstd(content))]
        {
            let path = file(&format!("a.{extension}{suffix}"), bytes);
            check_restarts(|| FileReader::<Person>::from_files([&path, &path]));
            check_restarts(|| Lines::from(&path));
        }
    }
}

#[test]
fn places_are_the_same_after_a_restart() {
    for (extension, content) in SAMPLES {
        let reader = || FileReader::<Person>::from(file(&format!("a.{extension}"), content));
        assert_eq!(from(reader(), after(reader(), 1)).bad, all(reader()).bad);
    }
}

#[test]
fn a_later_record_may_be_mended_but_not_an_earlier_one() {
    for (extension, content) in SAMPLES {
        let name = format!("a.{extension}");
        let reader = |content: &str| FileReader::<Person>::from(file(&name, content));
        let checkpoint = after(reader(content), 1);
        let mended = from(reader(&content.replace('x', "2")), checkpoint.clone());
        assert_eq!(mended.clean(), [person(2, "Bo"), person(3, "Cy")]);
        for changed in [&content.replace("Zoë", "Zoé"), &format!("\n{content}"), &content[..8], ""]
        {
            assert_changed(from(reader(changed), checkpoint.clone()), &name);
        }
    }
}

#[test]
fn the_encoding_may_be_mended() {
    let reader = |content: &[u8]| Lines::from(file("a.txt", content));
    let checkpoint = after(reader(b"Ana\nJos\xE9"), 1);
    assert_eq!(from(reader("Ana\nJosé".as_bytes()), checkpoint).clean(), ["José"]);
}

#[test]
fn a_last_line_may_gain_a_line_end_but_no_text() {
    let reader = |content| Lines::from(file("a.txt", content));
    let checkpoint = after(reader("a\nb"), 2);
    assert_eq!(from(reader("a\nb\r\nc"), checkpoint.clone()).clean(), ["c"]);
    assert_changed(from(reader("a\nbc"), checkpoint), "a.txt");
}

#[test]
fn a_reader_that_reached_the_end_stays_there() {
    for (extension, content) in SAMPLES {
        let reader = || FileReader::<Person>::from(file(&format!("a.{extension}"), content));
        assert_eq!(from(reader(), after(reader(), 4)).clean(), []);
    }
}

#[test]
fn every_file_of_a_pattern_is_read_once_or_refused() {
    let reader = || Lines::matching(path("*.txt"));
    let restore = || [("b.txt", "1\n"), ("d.txt", "2\n3\n")].map(|(name, lines)| file(name, lines));
    restore();
    let checkpoint = after(reader(), 2);
    let resume = || from(reader(), checkpoint.clone());
    for name in ["a.txt", "c.txt"] {
        let new = file(name, "new\n");
        assert_changed(resume(), name);
        std::fs::remove_file(new).unwrap();
    }
    file("b.txt", "1\nmore\n");
    assert_changed(resume(), "b.txt");
    std::fs::remove_file(&restore()[1]).unwrap();
    assert_changed(resume(), "d.txt");
    restore();
    file("e.txt", "4\n");
    assert_eq!(resume().clean(), ["3", "4"]);
}

#[test]
fn a_checkpoint_stays_small_among_many_files() {
    let paths: Vec<_> = (0..600).map(|n| file(&format!("{n}.txt"), n.to_string())).collect();
    let checkpoint = after(Lines::from_files(&paths), 599);
    assert!(serde_json::to_string(&checkpoint).unwrap().len() < 1500);
    assert_eq!(from(Lines::from_files(&paths), checkpoint.clone()).clean(), ["599"]);
    file("400.txt", "changed");
    assert_changed(from(Lines::from_files(&paths), checkpoint), "598.txt");
}
