//! The check itself, on small crates.

use std::path::Path;

use crate::rules::{self, Rule};
use crate::source;

const MANUAL: &str = "
| layer | does |
| --- | --- |
| `error` | the lowest |
| `database`, `storage` | two of one layer |
| `connectors` | |
| `launch` | the highest |

| `stray` | is in another table |
";

const FILES: [(&str, &str); 9] = [
    (
        "lib.rs",
        "mod connectors; mod database; mod error; #[path = \"app.rs\"] mod launch; mod storage;
         pub use error::Error; pub use launch::{App, Inner as Renamed}; pub use jiff;",
    ),
    ("app.rs", "#[macro_export] macro_rules! exported { () => {} }"),
    ("connectors/mod.rs", "mod csv; mod tasklets;"),
    ("connectors/csv.rs", ""),
    ("connectors/tasklets.rs", ""),
    ("database/mod.rs", "mod sqlite;"),
    ("database/sqlite/mod.rs", ""),
    ("error.rs", ""),
    ("storage.rs", ""),
];

/// The rules that are broken once this code is added to this file.
fn broken(file: &str, code: &str) -> Vec<Rule> {
    let read = |path: &Path| {
        let (name, text) = FILES.iter().find(|(name, _)| Path::new(name) == path)?;
        Some(format!("{text}{}", if *name == file { code } else { "" }))
    };
    let found = rules::violations(&source::mentions(&read), &rules::layers(MANUAL));
    assert!(found.iter().all(|violation| violation.file == Path::new(file)), "{found:?}");
    let mut rules: Vec<_> = found.iter().map(|violation| violation.rule).collect();
    rules.dedup();
    rules
}

#[test]
fn a_use_of_a_higher_layer_is_found_however_it_is_written() {
    for code in [
        "use crate::launch::App;",
        "use crate::{Error, launch::{self}};",
        "use crate::App;",
        "use crate::Renamed as Other;",
        "use super::super::App;",
        "mod inner { use super::super::super::launch; }",
        "use batch_core::App;",
        "use crate::*;",
        "fn f() { crate::exported!(); }",
        "fn f(apps: Vec<crate::App>) {}",
        "fn f() { crate::launch::start(); }",
        "fn f() { json!({ \"a\": crate::launch::name() }); }",
        "struct S { #[serde(with = \"crate::launch\")] field: u8 }",
        "#[cfg(not(test))] use crate::App;",
    ] {
        assert_eq!(broken("connectors/csv.rs", code), [Rule::Layers], "{code}");
    }
    assert_eq!(broken("storage.rs", "use crate::database::Database;"), [Rule::Layers]);
}

#[test]
fn lower_layers_comments_and_tests_are_let_be() {
    let code = "/// [`crate::App`]\n use crate::{Error, connectors, jiff, storage}; use super::App;
                #[cfg(test)] mod tests { use crate::App; use std::fs; }";
    assert_eq!(broken("connectors/csv.rs", code), []);
    assert_eq!(broken("app.rs", "use crate::connectors::Csv; impl crate::Error {}"), []);
}

#[test]
fn a_module_needs_a_layer() {
    assert_eq!(broken("lib.rs", "mod stray {}"), [Rule::Layers]);
}

#[test]
fn only_a_driver_asks_for_the_dialect() {
    for code in [
        "use crate::database::Dialect::*;",
        "fn f() { if let Dialect::Sqlite = it {} }",
        "fn f() { matches!(it, Dialect::Postgres); }",
        "fn f() { connection.dialect() != other; }",
        "fn f() { \"sqlite\" == self.dialect.name(); }",
        "fn f() { match dialect { _ => {} } }",
    ] {
        assert_eq!(broken("database/mod.rs", code), [Rule::Dialect], "{code}");
        assert_eq!(broken("database/sqlite/mod.rs", code), [], "{code}");
    }
    assert_eq!(broken("app.rs", "fn f() { Dialect::quote(it) == dialect.quote(name); }"), []);
}

#[test]
fn of_the_connectors_only_the_stock_steps_touch_the_file_system() {
    for code in [
        "use std::fs;",
        "use std::{io, fs::read};",
        "use std::os::unix::fs::MetadataExt;",
        "fn f(file: File) {}",
        "fn f() { path.exists(); }",
        "fn f() { paths.filter(Path::is_dir); }",
        "fn f() { format!(\"{:?}\", path.canonicalize()); }",
    ] {
        assert_eq!(broken("connectors/csv.rs", code), [Rule::FileSystem], "{code}");
        assert_eq!(broken("connectors/tasklets.rs", code), [], "{code}");
        assert_eq!(broken("storage.rs", code), [], "{code}");
    }
    let code = "fn f() { Origin::File(path.file_name()); storage.metadata(path); }";
    assert_eq!(broken("connectors/csv.rs", code), []);
}
