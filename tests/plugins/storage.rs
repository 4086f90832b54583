//! Jobs on a store that a plugin adds.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use batch_core::item::{Fault, InputFile, Reader, Trail};
use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
use batch_core::{Error, ErrorKind, Result};
use batch_tests::flat_store::{BREAK_OFF, FlatStore, Flaw};
use tempfile::TempDir;

struct World {
    test: Test,
    store: FlatStore,
    _folder: TempDir,
}

/// `before` gets each call of the job to the store, and a way into the store that it does not see.
fn world_with(before: impl Fn(&str, &FlatStore) -> Result<()> + Send + Sync + 'static) -> World {
    let folder = TempDir::new().unwrap();
    let store = FlatStore::new(folder.path());
    let (mut served, other) = (store.clone(), store.clone());
    served.before = Arc::new(move |call| before(call, &other));
    World { test: Test::new().plugin(served.plugin()), store, _folder: folder }
}

fn world() -> World {
    world_with(|_, _| Ok(()))
}

/// Delivers a file just before the first call of this name.
fn world_that_delivers(at: &'static str, key: &'static str) -> World {
    let is_done = AtomicBool::new(false);
    world_with(move |call, store| {
        if call == at && !is_done.swap(true, Ordering::Relaxed) {
            store.put(key, "late\n");
        }
        Ok(())
    })
}

impl World {
    fn text(&self, key: &str) -> String {
        String::from_utf8(self.store.get(key).unwrap()).unwrap()
    }
}

fn url(key: &str) -> Location {
    Location::new(format!("flat://{key}"))
}

#[step(chunk = 2)]
fn copy(input: &Location, output: &Location) -> impl ChunkStep {
    read(Lines::from(input)).skip(100, when!(_)).write(LinesWriter::to(output)).skip(100, when!(_))
}

#[job]
fn copy_all(pattern: Location, output: Location, done: Option<Location>) -> JobResult {
    let files = find_files(&pattern)?;
    partition(&files, |file| copy(file, &output.join(file.file_name().unwrap())))?;
    if let Some(done) = &done {
        for file in &files {
            move_file(file, done)?;
        }
    } else {
        delete_files(&files)?;
    }
    Ok(())
}

#[job]
fn copy_one(input: Location, output: Location) -> JobResult {
    copy(&input, &output)?;
    Ok(())
}

#[test]
fn the_local_store_and_the_flat_one_pass_the_kit() {
    let World { test, .. } = &world();
    test.check_storage(test.path("local"));
    test.check_storage("flat://s/kit");
}

#[test]
fn a_store_that_breaks_a_promise_fails_the_kit() {
    for (flaw, promise) in [
        (Flaw::DeletesAnyVersion, "only the given version is deleted"),
        (Flaw::ReplacesAnyVersion, "an unexpected file is not replaced"),
        (Flaw::ReadsAnyVersion, "no byte of another version"),
        (Flaw::TrustsEarlierOwners, "absent until its owner publishes it"),
        (Flaw::NeverCutsBack, "just what was not cut back"),
        (Flaw::OpensUnderAnotherTag, "the version that is listed"),
    ] {
        let folder = TempDir::new().unwrap();
        let mut store = FlatStore::new(folder.path());
        store.flaw = Some(flaw);
        let test = Test::new().plugin(store.plugin());
        let panic = catch_unwind(AssertUnwindSafe(|| test.check_storage("flat://s"))).unwrap_err();
        let text = panic.downcast_ref::<&str>().copied();
        let message = text.or(panic.downcast_ref::<String>().map(String::as_str)).unwrap();
        assert!(message.contains(promise), "{flaw:?}: {message}");
    }
}

#[test]
fn patterns_match_as_they_do_on_a_disk() {
    let mut world = world();
    for key in ["s/a.csv", "s/in/b.csv", "s/in/.c.csv", "s/in/d.txt", "s/in/x/e.csv"] {
        world.store.put(key, "");
    }
    let mut found = |pattern| world.test.run(find_files::with(&url(pattern))).completed();
    let urls = |keys: &[&str]| Vec::from_iter(keys.iter().map(|key| PathBuf::from(url(key))));
    assert_eq!(found("s/in/?.csv"), urls(&["s/in/b.csv"]));
    assert_eq!(found("s/*/x/e.csv"), urls(&["s/in/x/e.csv"]));
    assert_eq!(found("s/**/*.csv"), urls(&["s/a.csv", "s/in/b.csv", "s/in/x/e.csv"]));
    assert!(world.test.run(find_files::with(&url("s/*.xml"))).failed().contains("no file matches"));
}

#[test]
fn output_is_absent_until_whole_in_every_shape() {
    #[step(chunk = 2)]
    fn shapes(input: &Location, folder: &Location) -> impl ChunkStep {
        read(Lines::from(input)).write((
            LinesWriter::to(folder.join("z.txt.gz")),
            LinesWriter::to(folder.join("r.txt")).roll_over(3),
            LinesWriter::to(folder.join("each")).file_per_item(|line: &String| line.clone()),
            LinesWriter::to(folder.join("log.txt")).append(),
        ))
    }

    for point in [Point::Item(4), Point::BeforeCommit(1)] {
        let mut world = world();
        world.store.put("s/in", "a\nb\nc\nd/e\n");
        world.store.put("s/log.txt", "old\n");
        world.test.crash::<shapes>(point);
        assert_eq!(world.test.run(shapes::with(&url("s/in"), &url("s"))).status, Status::Crashed);
        let mut shown = world.store.keys();
        shown.retain(|key| !key.contains(".batch-tmp"));
        assert_eq!(
            (shown, world.text("s/log.txt")),
            (vec!["s/in".into(), "s/log.txt".into()], "old\n".into())
        );

        world.test.run(shapes::with(&url("s/in"), &url("s"))).completed();
        let names = "each/a each/b each/c each/d/e in log.txt r-00001.txt r-00002.txt z.txt.gz";
        assert_eq!(
            world.store.keys(),
            Vec::from_iter(names.split(' ').map(|it| format!("s/{it}")))
        );
        assert_eq!(
            [world.text("s/log.txt"), world.text("s/r-00002.txt")],
            ["old\na\nb\nc\nd/e\n", "d/e\n"]
        );
        world.test.run(copy::with(&url("s/z.txt.gz"), &url("s/z.txt"))).completed();
        assert_eq!(world.text("s/z.txt"), world.text("s/in"));
    }
}

#[test]
fn a_shorter_run_removes_the_numbered_files_that_the_job_wrote_before() {
    #[step]
    fn roll(input: &Location) -> impl ChunkStep {
        read(Lines::from(input)).write(LinesWriter::to("flat://s/r").roll_over(1))
    }

    let mut world = world();
    for lines in ["a\nb\nc\n", "d\n"] {
        world.store.put("s/in", lines);
        world.test.run(roll::with(&url("s/in"))).completed();
    }
    assert_eq!(world.store.keys(), ["s/in", "s/r-00001"]);
}

#[test]
fn files_move_between_stores_and_are_unpacked_in_one() {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("x/a.txt", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(b"a\n").unwrap();
    let mut world = world();
    let archive = world.test.file("in.zip", zip.finish().unwrap().into_inner());
    let moved = world.test.run(move_file::with(&archive, &url("s/in"))).completed();
    let files = world.test.run(unzip::with(&moved, &url("s/out"))).completed();
    let local = world.test.path("a.txt");
    world.test.run(rename_file::with(&files[0], &local)).completed();
    let echo = Program::new("cat").arg(&local).stdout_to(url("s/said"));
    world.test.run(run_command::with(echo)).completed();
    assert_eq!(world.store.keys(), ["s/in/in.zip", "s/said"]);
    assert!(world.text("s/said") == "a\n" && !archive.exists());
}

#[test]
fn a_file_that_is_delivered_anew_is_neither_deleted_nor_moved_unread() {
    for (at, done) in [
        ("publish", None),
        ("delete", None),
        ("publish", Some("s/done")),
        ("delete", Some("s/done")),
    ] {
        let mut world = world_that_delivers(at, "s/in/a");
        world.store.put("s/in/a", "first\n");
        let call = copy_all::with(url("s/in/*"), url("s/out"), done.map(url));
        world.test.run(call.clone()).completed();
        assert_eq!([world.text("s/in/a"), world.text("s/out/a")], ["late\n", "first\n"]);
        assert!(world.store.get("s/done/a").is_none_or(|moved| moved == b"first\n"));
        assert_eq!(world.test.try_run(call).err().unwrap().kind(), ErrorKind::Changed);
    }
}

#[test]
fn a_restart_notices_a_changed_input_and_a_lost_output() {
    for (key, problem) in [("s/in/a", "read it"), ("s/out/a", "wrote it")] {
        let mut world = world();
        world.store.put("s/in/a", "first\n");
        let call = copy_all::with(url("s/in/*"), url("s/out"), None);
        world.test.stub_failure::<delete_files>("not now");
        world.test.run(call.clone()).failed();
        world.store.put(key, "other\n");
        let error = world.test.run(call.clone()).failed();
        assert!(
            error.contains(&format!("flat://{key} has other content")) && error.contains(problem),
            "{error}"
        );
        // The same content under another version is no change.
        world.store.put(key, "first\n");
        world.test.run(call).completed();
        assert_eq!(world.store.keys(), ["s/out/a"]);
    }
}

#[test]
fn an_output_replaces_nothing_that_came_since_it_began() {
    let mut world = world_that_delivers("publish", "s/out");
    world.store.put("s/in", "a\n");
    let error = world.test.run(copy_one::with(url("s/in"), url("s/out"))).failed();
    assert!(error.contains("written by something else"), "{error}");
    assert_eq!(world.text("s/out"), "late\n");
    let error = world.test.run(copy_one::with(url("s/in"), url("s/in"))).failed();
    assert!(error.contains("input as well as its output"), "{error}");

    world.store.put("s/x/a", "x\n");
    world.store.put("s/y/a", "y\n");
    let error = world.test.run(copy_all::with(url("s/*/a"), url("t"), None)).failed();
    assert!(error.contains("replacing it would lose that"), "{error}");
}

#[test]
fn a_crash_around_publishing_lets_no_later_round_replace_the_output() {
    #[job]
    fn one_by_one(pattern: Location) -> JobResult {
        for file in find_files(&pattern)? {
            copy(&file, "flat://s/out")?;
        }
        Ok(())
    }

    for call in ["publish", "remove", "discard"] {
        let has_failed = AtomicBool::new(false);
        let mut world = world_with(move |now, _| {
            let fails = now == call && !has_failed.swap(true, Ordering::Relaxed);
            if fails { Err(Error::new("cut off")) } else { Ok(()) }
        });
        world.store.put("s/in/a", "a\n");
        world.store.put("s/in/b", "b\n");
        assert!(world.test.run(one_by_one::with(url("s/in/*"))).failed().contains("cut off"));
        let error = world.test.run(one_by_one::with(url("s/in/*"))).failed();
        assert!(error.contains("in another round"), "{call}: {error}");
        assert_eq!(world.text("s/out"), "a\n");
    }
}

#[test]
fn an_outage_at_any_call_is_waited_out_and_skips_nothing() {
    for failing in 0.. {
        let calls = Arc::new(AtomicU64::new(0));
        let counted = calls.clone();
        let mut world = world_with(move |call, _| match counted.fetch_add(1, Ordering::Relaxed) {
            number if number == failing => Err(Error::transient(format!("`{call}` timed out"))),
            _ => Ok(()),
        });
        world.store.put("s/in/a", "a\nb\nc\n");
        let outcome =
            world.test.run(copy_all::with(url("s/in/*"), url("s/out"), Some(url("s/done"))));
        assert_eq!(
            (outcome.counts.written, outcome.skips.len()),
            (3, 0),
            "{:?}",
            outcome.execution
        );
        outcome.completed();
        assert_eq!(
            world.store.keys(),
            ["s/done/a", "s/out/a"],
            "after an outage at call {failing}"
        );
        assert_eq!(world.text("s/out/a"), "a\nb\nc\n");
        if calls.load(Ordering::Relaxed) <= failing {
            return assert!(failing > 30);
        }
    }
}

#[test]
fn a_download_that_breaks_off_loses_no_input_and_no_output() {
    for failing in 0.. {
        let reads = Arc::new(AtomicU64::new(0));
        let counted = reads.clone();
        let mut world = world_with(move |call, _| {
            let fails = call == "read" && counted.fetch_add(1, Ordering::Relaxed) == failing;
            if fails { Err(Error::new(BREAK_OFF)) } else { Ok(()) }
        });
        world.store.put("s/in", "a\nb\nc\n");
        world.test.run(copy_one::with(url("s/in"), url("s/out"))).completed();
        assert_eq!(world.store.get("s/out").as_deref(), Some(&b"a\nb\nc\n"[..]), "read {failing}");
        if reads.load(Ordering::Relaxed) <= failing {
            return assert!(failing > 4);
        }
    }
}

#[test]
fn a_move_between_two_urls_of_one_file_keeps_it() {
    let folder = TempDir::new().unwrap();
    let mut store = FlatStore::new(folder.path());
    // So it is where a tag is a digest of the content, and a copy has the tag of its original.
    store.flaw = Some(Flaw::DeletesAnyVersion);
    let mut test = Test::new().plugin(store.plugin().storage("alias", store.clone()));
    store.put("s/in/a", "a\n");
    test.run(move_file::with(&url("s/in/a"), Path::new("alias://s/in"))).completed();
    assert_eq!(store.keys(), ["s/in/a"]);
    store.put("s/done/a", "a\n");
    test.run(move_file::with(&url("s/in/a"), Path::new("alias://s/done"))).completed();
    assert_eq!(store.keys(), ["s/done/a"]);
}

#[test]
fn a_delivery_that_is_dated_in_the_future_is_still_an_input() {
    #[reader]
    fn name_of(file: &Location) -> Vec<String> {
        vec![file.to_string()]
    }

    #[step]
    fn load(file: &Location) -> impl ChunkStep {
        read(name_of::with(file)).write(LinesWriter::to("flat://s/out"))
    }

    #[job]
    fn load_first(pattern: Location) -> JobResult {
        load(&find_files(&pattern)?[0])?;
        Ok(())
    }

    let mut world = world();
    world.store.put_dated("s/in/a", "a\n", i64::MAX.cast_unsigned());
    world.test.run(load_first::with(url("s/in/*"))).completed();
    world.store.put("s/in/a", "b\n");
    let error = world.test.try_run(load_first::with(url("s/in/*"))).err().unwrap();
    assert!(error.message().contains("content differs"), "{error}");
}

#[test]
fn a_url_that_is_mere_text_gets_no_request() {
    #[step]
    fn next_page(api: &str) -> String {
        format!("{api}/2")
    }

    #[reader]
    fn pages(api: &str) -> Vec<String> {
        vec![api.to_owned()]
    }

    #[step]
    fn fetch(api: &str, output: &Location) -> impl ChunkStep {
        read(pages::with(api)).write(LinesWriter::to(output))
    }

    #[job]
    fn call(api: String, output: Location) -> JobResult {
        let page = next_page(&api)?;
        fetch(&page, &output)?;
        Ok(())
    }

    let requests = Arc::new(AtomicU64::new(0));
    let counted = requests.clone();
    let mut world = world_with(move |_, _| {
        counted.fetch_add(1, Ordering::Relaxed);
        Ok(())
    });
    let output = world.test.path("out");
    for api in ["flat://api/v1", "flat://api/v1?page=1"] {
        world.test.run(call::with(api.into(), output.clone().into())).completed();
        assert_eq!(std::fs::read_to_string(&output).unwrap(), format!("{api}/2\n"));
    }
    assert_eq!(requests.load(Ordering::Relaxed), 0);
}

/// Reads lines, and keeps its place as an offset.
struct OwnLines {
    location: Location,
    file: Option<BufReader<InputFile>>,
}

impl Reader for OwnLines {
    type Item = String;
    type Error = std::io::Error;
    type Checkpoint = u64;

    fn open(&mut self, from: Option<u64>, context: &Context<'_>) -> Result<()> {
        let mut file = context.open(&self.location)?;
        file.seek(SeekFrom::Start(from.unwrap_or(0)))?;
        self.file = Some(BufReader::with_capacity(2, file));
        Ok(())
    }

    fn read(
        &mut self,
        _: &mut Trail,
        _: &Context<'_>,
    ) -> Result<Option<String>, Fault<Self::Error>> {
        self.file.as_mut().unwrap().by_ref().lines().next().transpose().map_err(Fault::Record)
    }

    fn checkpoint(&mut self) -> Result<u64> {
        Ok(self.file.as_mut().unwrap().stream_position()?)
    }
}

#[step(chunk = 1)]
fn copy_own(input: &Location) -> impl ChunkStep {
    let reader = OwnLines { location: input.clone(), file: None };
    read(reader).skip(100, when!(_)).write(LinesWriter::to("flat://s/out"))
}

#[test]
fn a_reader_of_ones_own_resumes_only_in_the_version_that_it_began() {
    for is_changed in [false, true] {
        let mut world = world();
        world.store.put("s/in", "a\nb\nc\n");
        world.test.crash::<copy_own>(Point::AfterCommit(2));
        assert_eq!(world.test.run(copy_own::with(&url("s/in"))).status, Status::Crashed);
        if is_changed {
            world.store.put("s/in", "x\ny\nz\n");
            let error = world.test.run(copy_own::with(&url("s/in"))).failed();
            assert!(error.contains("has changed since this step began to read it"), "{error}");
        } else {
            world.test.run(copy_own::with(&url("s/in"))).completed();
            assert_eq!(world.text("s/out"), "a\nb\nc\n");
        }
    }
}

#[test]
fn a_reader_of_ones_own_never_skips_a_change_or_an_outage() {
    let mut world = world_that_delivers("read", "s/in");
    world.store.put("s/in", "a\nb\n");
    let outcome = world.test.run(copy_own::with(&url("s/in")));
    assert!(outcome.skips.is_empty() && outcome.failed().contains("was replaced"));

    let reads = AtomicU64::new(0);
    let mut world = world_with(move |call, _| match call {
        "read" if reads.fetch_add(1, Ordering::Relaxed) == 1 => Err(Error::transient("timed out")),
        _ => Ok(()),
    });
    world.store.put("s/in", "a\nb\n");
    assert_eq!(world.test.run(copy_own::with(&url("s/in"))).completed().skipped, 0);
    assert_eq!(world.text("s/out"), "a\nb\n");

    let local = world.test.file("in", "abc");
    world.test.with_context(|context| {
        let mut file = context.open(&local).unwrap();
        file.seek(SeekFrom::End(-1)).unwrap();
        std::fs::write(&local, "wxyz").unwrap();
        assert_eq!(Error::from(file.read(&mut [0]).unwrap_err()).kind(), ErrorKind::Changed);
    });
}

#[job(name = "copy-one")]
fn copy_one_by_path(input: PathBuf, output: PathBuf) -> JobResult {
    copy(&input, &output)?;
    Ok(())
}

#[test]
fn an_instance_stays_completed_when_its_paths_become_locations() {
    let test = Test::new();
    let (input, output) = (test.file("in/a b", "a\n"), test.path("out"));
    std::os::unix::fs::symlink("in", test.path("link")).unwrap();
    let app = || App::new().repository(Database::sqlite(test.path("batch.db")));
    std::fs::File::open(&input).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let first = copy_one_by_path::with(input.clone(), output.clone());
    assert_eq!(
        app().job::<copy_one_by_path>().launch(first).unwrap().execution.status,
        Status::Completed
    );
    let as_url = format!("file://{}", test.path("in/a%20b").display());
    for spelling in [input, test.path("in/./a b"), test.path("in/../link/a b"), as_url.into()] {
        let again = copy_one::with(spelling.into(), output.clone().into());
        let refusal = app().job::<copy_one>().launch(again).err().unwrap();
        assert_eq!(refusal.kind(), ErrorKind::AlreadyComplete, "{refusal}");
    }
}

const UNUSABLE: [(&str, &str); 6] = [
    ("s3://bucket/out.csv", "no store serves `s3://`; this program has local paths, `flat://` and"),
    ("S3://me:hunter2@bucket/out.csv", "no store serves `s3://`"),
    ("flat://me:hunter2@s/out.csv", "has a password or a query"),
    ("flat://me:hun/hunter2@s/out.csv", "has a password or a query"),
    ("flat://s/out.csv?signature=hunter2", "has a password or a query"),
    ("file://host/out.csv", "names another machine"),
];

/// Gives such a URL to a stock step as a bare path.
#[job]
fn misuse(case: usize, file: Option<PathBuf>) -> JobResult {
    let url = Path::new(UNUSABLE[case].0);
    if let Some(file) = &file {
        move_file(file, url)?;
    } else {
        find_files(url)?;
    }
    Ok(())
}

#[test]
fn a_damaged_url_makes_no_local_folder_and_a_joined_one_hides_its_secret() {
    let mut world = world();
    let (input, folder) = (world.test.file("in", "a\n"), Location::new(world.test.path("")));
    for output in [folder.join("flat:/s/out"), folder.join("FLAT://me:hunter2@s/out")] {
        let error = world.test.try_run(copy_one::with(input.clone().into(), output)).err().unwrap();
        assert!(error.message().contains("damaged URL") && !error.message().contains("hunter2"));
    }
    assert_eq!(url("s").join("a?token=hunter2").to_string(), "flat://s/a?***=***");
}

#[test]
fn all_spellings_of_a_url_are_one_file_and_one_instance() {
    let mut world = world();
    world.store.put("s/in/a", "a\n");
    let mut run = |input: &str, output: &str| {
        world.test.try_run(copy_all::with(
            Location::new(input),
            url(output),
            Some(url("s/x/../in")),
        ))
    };
    run("flat://s/in/a", "s/x/../out").unwrap().completed();
    for (input, output) in [("FLAT://s/in/./a", "s/out/"), ("flat://s/../in//a", "s/out")] {
        assert_eq!(run(input, output).err().unwrap().kind(), ErrorKind::AlreadyComplete);
    }
    assert_eq!(world.store.keys(), ["s/in/a", "s/out/a"]);
}

#[test]
fn a_job_gives_paths_and_locations_alike_and_may_have_a_location_type_of_its_own() {
    mod own {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct Location(pub u8);
    }

    #[step]
    fn sum<'a>(one: &'a own::Location, more: &[own::Location], unit: &'a str) -> String {
        format!("{}{unit}", one.0 + more[0].0)
    }

    #[job]
    fn collect(folder: Location, last: Location) -> JobResult<String> {
        for file in find_files(&folder.join("*.csv"))? {
            copy(&file, &file.with_extension("txt"))?;
            delete_files(&[file])?;
        }
        copy(&last, "flat://s/copy")?;
        delete_files(&[last])?;
        let more = Vec::from([own::Location(2)]);
        sum(&Box::new(own::Location(1)), &more, "m")
    }

    let mut world = world();
    world.store.put("s/a.csv", "a\n");
    world.store.put("s/last", "b\n");
    assert_eq!(world.test.run(collect::with(url("s"), url("s/last"))).completed(), "3m");
    assert_eq!(world.store.keys(), ["s/a.txt", "s/copy"]);
}

#[test]
fn a_url_that_cannot_be_used_is_refused_and_shows_no_secret() {
    let mut world = world();
    let input = world.test.file("in", "a\n");
    for (case, (output, problem)) in UNUSABLE.into_iter().enumerate() {
        let test = &mut world.test;
        let launched =
            test.try_run(copy_one::with(input.clone().into(), output.into())).err().unwrap();
        assert_eq!(launched.kind(), ErrorKind::Usage);
        let written = test.run(copy::with(&input.clone().into(), &output.into())).failed();
        let moved = test.run(misuse::with(case, Some(input.clone()))).failed();
        let listed = test.run(misuse::with(case, None)).failed();
        for error in [launched.to_string(), written, moved, listed] {
            assert!(error.contains(problem) && !error.contains("hunter2"), "{error}");
        }
        let by_path = copy_one_by_path::with(input.clone(), output.into());
        let error = Test::new().try_run(by_path).err().unwrap().to_string();
        assert!(error.contains("`Location`") && !error.contains("hunter2"), "{error}");
    }
    let tables: Vec<String> =
        world.test.query("SELECT name FROM sqlite_schema WHERE type = 'table'");
    for table in tables {
        let columns: Vec<String> =
            world.test.query(&format!("SELECT name FROM pragma_table_info('{table}')"));
        let leaks = format!(
            "SELECT count(*) FROM {table} WHERE concat(\"{}\") LIKE '%hunter2%'",
            columns.join("\", \"")
        );
        assert_eq!(world.test.query::<u64>(&leaks), [0], "{table}");
    }
    assert!(
        world.store.keys().is_empty() && !Path::new("s3:").exists() && !Path::new("flat:").exists()
    );
}

#[test]
fn a_delivery_between_two_runs_is_not_deleted_whatever_the_stores_clock_says() {
    #[step]
    fn read_in_secret() {}

    #[step]
    fn report() {}

    #[job]
    fn tidy() -> JobResult {
        read_in_secret()?;
        report()?;
        delete_files(&[Location::from("flat://s/in/a")])?;
        Ok(())
    }

    let mut world = world();
    world.store.put("s/in/a", "a\n");
    world.test.crash::<report>(Point::BeforeCommit(1));
    assert_eq!(world.test.run(tidy::with()).status, Status::Crashed);
    world.store.put_dated("s/in/a", "b\n", i64::MAX.cast_unsigned());
    world.test.run(tidy::with()).completed();
    assert!(world.test.with_context(|context| context.exists("flat://s/in/a")).unwrap());
}
