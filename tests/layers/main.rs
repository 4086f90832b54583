//! The structure of `batch-core`, as `docs/architecture.md` gives it: a module uses only lower layers,
//! only a driver asks which dialect it has, and connectors reach files only through a storage.

mod rules;
mod samples;
mod source;

use std::fs::read_to_string;
use std::path::Path;

#[test]
fn the_core_keeps_to_its_structure() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let layers = rules::layers(&read_to_string(root.join("docs/architecture.md")).unwrap());
    let mentions =
        source::mentions(&|file| read_to_string(root.join("batch-core/src").join(file)).ok());
    let mut report = String::new();
    for found in rules::violations(&mentions, &layers) {
        report += &format!("{}: {}\n", found.file.display(), found.message);
    }
    assert!(report.is_empty(), "this goes against docs/architecture.md:\n{report}");
}
