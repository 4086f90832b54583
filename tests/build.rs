//! Lists the pages of the manual, so that none can be left out of the doctests.

use std::path::{Path, PathBuf};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=../docs");
    let root = Path::new("..").canonicalize()?;
    let mut pages = vec![root.join("README.md")];
    for entry in root.join("docs").read_dir()? {
        pages.push(entry?.path());
    }
    let module = |page: &PathBuf| {
        let name =
            page.file_name()?.to_str()?.strip_suffix(".md")?.replace('-', "_").to_lowercase();
        Some(format!("#[doc = include_str!({page:?})]\nmod {name} {{}}\n"))
    };
    let out = PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default());
    std::fs::write(out.join("manual.rs"), pages.iter().filter_map(module).collect::<String>())
}
