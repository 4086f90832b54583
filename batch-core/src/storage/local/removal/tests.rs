//! The moments between the steps of a deletion, which no job can be made to hit.

use super::*;

const CALLER: fn() -> Caller = || Caller { step_id: 1 << 32, epoch: 1, stop: Default::default() };

/// A file with "read" in it, which a deletion has set aside.
fn set_aside_file() -> (tempfile::TempDir, Location, FileVersion, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = Location::new(folder.path().join("a"));
    fs::write(&file, "read").unwrap();
    let version = version_of(&file.metadata().unwrap());
    let hidden = set_aside(&file, &CALLER()).unwrap();
    (folder, file, version, hidden)
}

fn text(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok()
}

#[test]
fn a_file_that_arrives_after_the_rename_stays_and_no_unread_one_is_lost() {
    for is_changed in [false, true] {
        let (_folder, file, version, hidden) = set_aside_file();
        fs::write(&file, "new").unwrap();
        if is_changed {
            fs::write(&hidden, "unread").unwrap();
        }
        let outcome = delete_or_put_back(&hidden, &file, &version, &Writers::now(), &CALLER());
        assert_eq!(outcome.is_err(), is_changed);
        assert_eq!(
            (text(&file), text(&hidden)),
            (Some("new".into()), is_changed.then(|| "unread".into()))
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_was_opened_just_before_the_rename_is_put_back() {
    let (_folder, file, version, hidden) = set_aside_file();
    let output = File::options().append(true).open(&hidden).unwrap();
    let mut cat = std::process::Command::new("cat");
    let mut writer = cat.stdin(std::process::Stdio::piped()).stdout(output).spawn().unwrap();
    let reason = delete_or_put_back(&hidden, &file, &version, &Writers::now(), &CALLER());
    writer.wait().unwrap();
    assert!(matches!(reason, Ok(Some(KeepReason::OpenIn(_)))) && text(&file).is_some());
}

#[test]
fn what_a_crash_left_hidden_is_put_back_but_never_over_a_new_file() {
    let (folder, file, version, hidden) = set_aside_file();
    assert_eq!((put_back(&file, &CALLER()).unwrap(), text(&file)), (None, Some("read".into())));

    set_aside(&file, &CALLER()).unwrap();
    fs::write(&file, "new").unwrap();
    let new = version_of(&file.metadata().unwrap());
    assert_eq!(put_back(&file, &CALLER()).unwrap().as_ref(), Some(&hidden));
    assert_eq!(delete(&[(&file, &new)], &CALLER()).unwrap(), [Some(KeepReason::Blocked)]);
    assert_eq!(delete(&[(&hidden.into(), &version)], &CALLER()).unwrap(), [None]);
    assert_eq!((text(&file), folder.path().read_dir().unwrap().count()), (Some("new".into()), 1));
}

#[test]
fn an_error_leaves_no_other_file_hidden() {
    let (folder, file, version, _) = set_aside_file();
    put_back(&file, &CALLER()).unwrap();
    let (bad, other) = (file.join("under a file"), FileVersion { size: 0, ..version });
    assert!(delete(&[(&bad, &other), (&file, &other)], &CALLER()).is_err());
    assert_eq!((text(&file), folder.path().read_dir().unwrap().count()), (Some("read".into()), 1));
}
