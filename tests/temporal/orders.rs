//! The input, and what must become of it.

use std::fmt::Write;
use std::path::Path;

pub const FILES: u64 = 16;
pub const ROWS_PER_FILE: u64 = 1000;
pub const BAD_PER_FILE: u64 = 20;
pub const BAD: u64 = FILES * BAD_PER_FILE;

fn ids(file: u64) -> impl Iterator<Item = u64> {
    file * ROWS_PER_FILE..(file + 1) * ROWS_PER_FILE
}

fn is_bad(id: u64) -> bool {
    id % (ROWS_PER_FILE / BAD_PER_FILE) == 30
}

pub fn file_name(file: u64) -> String {
    format!("{file:02}.csv")
}

pub fn write_files(folder: &Path) {
    std::fs::create_dir(folder).unwrap();
    for file in 0..FILES {
        let mut text = "id,customer,email,country,quantity,unit_cents,ordered_on,note\n".to_owned();
        for id in ids(file) {
            let at = if is_bad(id) { '.' } else { '@' };
            writeln!(text, "{id},Ana,ana{at}example.com,de,2,150,2026-03-01,x").unwrap();
        }
        std::fs::write(folder.join(file_name(file)), text).unwrap();
    }
}

pub fn good_ids() -> Vec<u64> {
    (0..FILES).flat_map(ids).filter(|id| !is_bad(*id)).collect()
}

pub fn priced(file: u64) -> String {
    let header = "id,customer,email,country,quantity,unit_cents,total_cents,ordered_on,note\n";
    let row = |id| format!("{id},Ana,ana@example.com,DE,2,150,300,2026-03-01,x\n");
    std::iter::once(header.to_owned()).chain(ids(file).filter(|id| !is_bad(*id)).map(row)).collect()
}
