use std::collections::BTreeMap;

use batch_core::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::support::*;

fn csv<T: DeserializeOwned + Send + 'static>(content: impl AsRef<[u8]>) -> Csv<T> {
    Csv::from(file("in.csv", content))
}

fn people(content: impl AsRef<[u8]>) -> Read<Person> {
    all(csv(content))
}

#[test]
fn ordinary_files_give_what_a_clean_one_gives() {
    for content in [
        "id,full_name\n1,Ana\n2,Bo\n",
        "id,full_name\r\n1,Ana\r\n2,Bo",
        "id,full_name\r1,Ana\r2,Bo\r",
        "\u{FEFF}id;full_name\n1;Ana\n2;Bo\n",
        "id\tfull_name\n1\tAna\n2\tBo\n",
        "id|full_name\n1|Ana\n2|Bo\n",
        "sep=:\nid:full_name\n1:Ana\n2:Bo\n",
        "ID , Full Name \n 1 , Ana\n2.0, Bo\n",
        "fullName,city,Id\nAna,Oslo,1\nBo,,2\n",
        "\"id\",\"full_name\"\n\"1\",\"Ana\"\n\"2\",\"Bo\"\n",
        "\n\nid,full_name\n\n1,Ana\n   \n,\n2,Bo\n,\n\n",
        "Staff, \"as of May\n;\nid;full_name\n1;Ana\n2;Bo\n",
        "Staff,\nExported by id,7\n,\nid,full_name\n1,Ana\n2,Bo\n",
        "id,full_name,\n1,Ana,\n2,Bo\n",
        ",id,full_name\n0,1,Ana\n1,2,Bo\n",
    ] {
        assert_eq!(people(content).clean(), [person(1, "Ana"), person(2, "Bo")], "{content:?}");
    }
}

#[test]
fn text_is_never_altered() {
    let read =
        people("id,full_name\n1,00501\n2, a \n3,12\" pipe\n4,\"a\r\n\"\"b\"\", c\"\n5,=1+1\n");
    let names: Vec<_> = read.clean().into_iter().map(|person| person.full_name).collect();
    assert_eq!(names, ["00501", " a ", "12\" pipe", "a\r\n\"b\", c", "=1+1"]);
}

#[test]
fn a_bad_value_names_its_line_column_and_value() {
    for value in ["12abc", "3.9", ""] {
        let read = people(format!("Title\nID,full_name\n1,\"a\nb\"\n\n{value},x\n2,Bo\n"));
        assert_eq!(read.one_bad(&["in.csv, line 6", "`ID`", &format!("{value:?}")]).len(), 2);
    }
}

#[test]
fn an_unclosed_quote_fails_the_step_at_its_line() {
    for rest in ["3,Cy\n4,Di\n", "3,Cy\n4,\"Di\"\n", ""] {
        let read = people(format!("id,full_name\n1,Ana\n2,\"oops\n{rest}"));
        assert_eq!(read.fails(&["line 3", "quote"]), [person(1, "Ana")]);
    }
    let endless = format!("id,full_name\n1,\"oops\n{}", "2,Bo\n".repeat(100_000));
    all(csv::<Person>(endless).max_record_size(1000)).fails(&["line 2", "1000 bytes", "quote"]);
}

#[test]
fn an_unclosed_quote_is_noticed_when_an_inch_mark_seems_to_close_it() {
    let read = people("id,full_name\n1,\"oops\n2,Bo\n3,pipe 12\"\n4,Di\n");
    assert_eq!(read.one_bad(&["line 2", "not closed"]), [person(4, "Di")]);
    let leading = people("full_name,id\n\"Ana\nBo\",1\n");
    assert_eq!(leading.clean(), [person(1, "Ana\nBo")]);
    people("full_name,id\n\"Ana,1\npipe 12\",2\n").one_bad(&["line 2", "not closed"]);
    let address = people("id,full_name\n1,\"Elm Street 1\nSalem, OR\"\n");
    assert_eq!(address.clean(), [person(1, "Elm Street 1\nSalem, OR")]);
}

#[test]
fn a_row_of_the_wrong_shape_is_one_bad_record() {
    for (row, word) in [
        ("1", "1 fields"),
        ("1,Doe, Jo", "quotes"),
        ("1,Doe,", "quotes"),
        ("1,\"a\"b", "closing quote"),
    ] {
        let read = people(format!("id,full_name\n{row}\n2,Bo\n"));
        assert_eq!(read.one_bad(&["line 2", word]), [person(2, "Bo")]);
    }
    people(format!("id,full_name\n1{}\n", ",".repeat(70_000))).fails(&["line 2", "65536 fields"]);
}

#[test]
fn a_fault_of_the_header_is_one_failure() {
    people("id,name\n1,Ana\n2,Bo\n").fails(&["line 1", "no column `full_name`", "id, name"]);
    people("1,Ana\n2,Bo\n").fails(&["no header", "no_header"]);
    people("id,full_name,id\n1,Ana,2\n").fails(&["columns 1 and 3"]);
    people("1,Ana\nid,full_name\n2,Bo\n").fails(&["line 2", "above this header"]);
    people("").fails(&["empty", "allow_empty"]);
    assert_eq!(all(csv::<Person>("").allow_empty()).clean(), []);
    assert_eq!(people("id,full_name").clean(), []);
}

#[test]
fn serde_attributes_are_honoured() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Loose {
        #[serde(alias = "number")]
        id: u8,
        #[serde(skip)]
        seen: bool,
        #[serde(default)]
        count: u8,
        #[serde(default)]
        note: Option<String>,
    }
    let loose =
        |id, note: Option<&str>| Loose { id, seen: false, count: 0, note: note.map(Into::into) };
    assert_eq!(all(csv::<Loose>("Number\n1\n")).clean(), [loose(1, None)]);
    assert_eq!(
        all(csv::<Loose>("note,id\n,1\n\"\",2\n")).clean(),
        [loose(1, None), loose(2, Some(""))]
    );
    assert_eq!(all(csv::<Loose>("\"note\",\"id\"\n\"\",\"2\"\n")).clean(), [loose(2, None)]);
    all(csv::<Loose>("id,number\n1,2\n")).fails(&["columns 1 and 2", "`id`"]);

    #[derive(Debug, Deserialize)]
    struct Nullable {
        _id: u8,
        _note: Option<String>,
    }
    all(csv::<Nullable>("id,notes\n1,x\n")).fails(&["no column `_note`", "#[serde(default)]"]);

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        id: u8,
    }
    assert_eq!(all(csv::<Strict>("id\n1\n")).clean(), [Strict { id: 1 }]);
    all(csv::<Strict>("id,extra\n1,2\n")).fails(&["`extra`"]);

    #[derive(Debug, PartialEq, Deserialize)]
    struct Open {
        id: u8,
        #[serde(flatten)]
        others: BTreeMap<String, String>,
    }
    let others = [("zip".into(), "00501".into())].into();
    assert_eq!(all(csv::<Open>("id;zip\n1;00501\n")).clean(), [Open { id: 1, others }]);
}

#[test]
fn files_without_a_header() {
    for content in ["1,Ana\n2,Bo\n", "1;Ana\n2;Bo\n", "1|Ana|\n2|Bo|\n"] {
        assert_eq!(
            all(csv::<Person>(content).no_header()).clean(),
            [person(1, "Ana"), person(2, "Bo")]
        );
    }
    let short = all(csv::<Person>("1\n2,Bo\n").no_header());
    assert_eq!(short.one_bad(&["line 1", "`full_name` is missing"]), [person(2, "Bo")]);
    all(csv::<Person>("1,Ana\n2,Doe,\n").no_header()).one_bad(&["line 2", "3 fields"]);
    all(csv::<Person>("x,Ana\n").no_header()).one_bad(&["`id`"]);

    let named =
        csv::<Person>("old;names;here\nAna;x;1\n").skip_lines(1).columns(["full_name", "-", "id"]);
    assert_eq!(all(named).clean(), [person(1, "Ana")]);
    let tuples = csv::<(String, u8, String)>("a, 1,\"b, c\"\nd, 2, e\n").no_header();
    assert_eq!(all(tuples).clean(), [("a".into(), 1, "b, c".into()), ("d".into(), 2, "e".into())]);
    assert_eq!(
        all(csv::<Vec<u8>>("1~2\n3\n").no_header().delimiter('~')).clean(),
        [vec![1, 2], vec![3]]
    );
    assert_eq!(all(csv::<u8>("n\n1\n2\n")).clean(), [1, 2]);
    all(csv::<u8>("1\n").delimiter('§')).fails(&["ASCII"]);
}

#[test]
fn an_enum_reads_several_record_types() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Line {
        Start,
        Person(Person),
        Total { count: u8 },
    }
    let read = all(csv::<Line>("START;x\nPerson;1;Ana\nOther;1\nTotal;1;\n"));
    let lines = [Line::Start, Line::Person(person(1, "Ana")), Line::Total { count: 1 }];
    assert_eq!(read.one_bad(&["line 3", "Other"]), lines);
}
