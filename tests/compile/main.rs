//! Each file in `fail/` makes one mistake, and the `.stderr` file beside it is what the user sees.
//!
//! After changing a message, record it with `TRYBUILD=overwrite cargo test -p batch-tests --test compile`
//! and read the difference. A new dependency can change a message too, since rustc spells out the
//! path of a name that is no longer unique.
//!
//! What must compile is in the `user` crate and in the `forms` suite:
//! one passing case here would make trybuild build every dependency in full, not just check it.

mod editor;

use std::path::Path;

#[test]
fn mistakes_do_not_compile() {
    trybuild::TestCases::new().compile_fail("compile/fail/*.rs");
}

#[test]
fn each_mistake_gives_one_error_in_the_users_file_and_words() {
    let cases = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("compile/fail"));
    let paths = cases.unwrap().map(|entry| entry.unwrap().path());
    for case in paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")) {
        let recorded = std::fs::read_to_string(case.with_extension("stderr")).unwrap();
        let lines: Vec<_> = recorded.lines().collect();
        let errors: Vec<_> = lines.windows(2).filter(|pair| pair[0].starts_with("error")).collect();
        let [[message, place]] = errors[..] else { panic!("{} errors in {case:?}", errors.len()) };
        assert!(!message.contains("__"), "{case:?} leads with our internals: {message}");
        assert!(place.contains("--> compile/fail/"), "{case:?} points elsewhere: {place}");
    }
}
