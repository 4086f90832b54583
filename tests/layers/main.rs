//! The structure of `batch-core`, as `docs/architecture.md` gives it: a module uses only lower layers,
//! only a driver asks which dialect it has, and connectors reach files only through a storage.

mod rules;
mod samples;
mod source;

use std::fs::read_to_string;
use std::path::Path;

use rules::Rule;

/// The files and folders that do not keep a rule yet.
const EXCEPTIONS: &[(Rule, &str)] = &[(Rule::FileSystem, "connectors/sql/query/pager.rs")];

#[test]
fn the_core_keeps_to_its_structure() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let layers = rules::layers(&read_to_string(root.join("docs/architecture.md")).unwrap());
    let mentions =
        source::mentions(&|file| read_to_string(root.join("batch-core/src").join(file)).ok());
    let mut report = String::new();
    for found in rules::violations(&mentions, &layers) {
        if !EXCEPTIONS
            .iter()
            .any(|(rule, path)| *rule == found.rule && found.file.starts_with(path))
        {
            report += &format!("{}: {}\n", found.file.display(), found.message);
        }
    }
    assert!(report.is_empty(), "this goes against docs/architecture.md:\n{report}");
}
