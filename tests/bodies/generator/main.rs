//! Writes seeded bodies of jobs, and edits of each, to be compiled with `#[job]` and without it.

mod body;
mod edit;
mod edit_kind;
mod source;

use std::fmt::Write;
use std::path::PathBuf;

use body::Maker;

const EDITS_OF_EACH: u64 = 2;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=generator");
    println!("cargo::rerun-if-env-changed=BATCH_TEST_ROUNDS");
    let rounds = std::env::var("BATCH_TEST_ROUNDS").map_or(Ok(0), |text| text.parse::<u64>())?;
    let (mut modules, mut list) = (String::new(), String::new());
    for seed in 0..(rounds / 10).clamp(10, 200) {
        let mut maker = Maker::new(seed);
        let original = maker.body();
        let mut versions = vec![("None".to_owned(), original.clone())];
        for number in 0..EDITS_OF_EACH {
            let (edit, body) = edit::edited(&original, seed * EDITS_OF_EACH + number, &mut maker);
            versions.push((format!("Some(Edit::{edit:?})"), body));
        }
        list.push_str("&[");
        for (number, (edit, body)) in versions.iter().enumerate() {
            let name = format!("body_{seed}_{number}");
            let (checked, plain) = (source::jobs(body, true), source::jobs(body, false));
            writeln!(modules, "mod {name} {{ use crate::steps::*; {checked} }}")?;
            writeln!(modules, "mod plain_{name} {{ use crate::plain::*; {plain} }}")?;
            writeln!(
                list,
                "Version {{ edit: {edit}, source: {checked:?}, depends_on_order: {},
                 call: |it| {name}::nightly::with(\"\".into(), it.a, it.b, it.xs, it.ys),
                 plain: |it| plain_{name}::nightly(\"\".into(), it.a, it.b, it.xs, it.ys),
                 app: || App::new().job::<{name}::nightly>() }},",
                body::depends_on_order(body)
            )?;
        }
        list.push_str("],");
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?).join("bodies.rs");
    Ok(std::fs::write(out, format!("{modules} pub const BODIES: &[&[Version]] = &[{list}];"))?)
}
