//! Chunks that are too large to hold reach the writer in parts, and nothing else about them changes.

use std::collections::BTreeSet;

use batch_core::Frame;
use batch_core::item::{Effects, Fault, Reader, Source, Trail};
use batch_core::prelude::*;
use batch_core::testing::Point;
use batch_tests::rounds;

use crate::support::*;

/// Counts as so many bytes, without the cost of making them.
#[derive(Clone)]
struct Large {
    id: u32,
    bytes: Box<usize>,
}

impl serde::Serialize for Large {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        static ZEROS: [u8; 4 << 20] = [0; 4 << 20];
        serializer.serialize_bytes(&ZEROS[..*self.bytes])
    }
}

fn large(id: u32, seed: u64) -> Large {
    let bytes =
        [0, 0, 1 << 20, 4 << 20][fastrand::Rng::with_seed(seed << 32 | u64::from(id)).usize(..4)];
    Large { id, bytes: bytes.into() }
}

const RECORDS: u32 = 30;

/// Not a `#[reader]`, which would keep each of those bytes as JSON.
struct Records {
    seed: u64,
    last: u32,
}

impl Reader for Records {
    type Item = Large;
    type Error = String;
    type Checkpoint = u32;

    const EFFECTS: Effects = Effects::Pure;
    const MAY_STALL: bool = false;

    fn open(&mut self, from: Option<u32>, _: &Context<'_>) -> batch_core::Result<()> {
        self.last = from.unwrap_or(0);
        Ok(())
    }

    fn read(&mut self, trail: &mut Trail, _: &Context<'_>) -> Result<Option<Large>, Fault<String>> {
        if self.last == RECORDS {
            return Ok(None);
        }
        self.last += 1;
        let record = large(self.last, self.seed);
        let source = Source { name: "records".into(), unit: "record", frame: Frame::lines() };
        trail.note_with(&source.into(), self.last.into(), *record.bytes, |_| {});
        Ok(Some(record))
    }

    fn checkpoint(&mut self) -> batch_core::Result<u32> {
        Ok(self.last)
    }
}

fn parts_of(record: u32) -> impl Iterator<Item = u32> {
    (0..record % 7).map(move |part| record * 100 + part)
}

#[processor(pure, flat)]
fn split_up(record: Large, seed: u64) -> impl Iterator<Item = Large> {
    parts_of(record.id).map(move |id| large(id, seed))
}

#[processor(flat)]
fn split_and_note(
    record: Large,
    seed: u64,
    transaction: &Transaction,
) -> batch_core::Result<Vec<Large>> {
    transaction.execute("INSERT INTO seen VALUES ($1)", record.id)?;
    Ok(split_up(record, seed).collect())
}

#[processor(pure)]
fn screen(item: Large, #[resource] world: &World) -> Result<Option<Large>, String> {
    world.check(format!("process {}", item.id))?;
    match item.id % 11 {
        0 => Err("bad".to_owned()),
        1 => Ok(None),
        _ => Ok(Some(item)),
    }
}

fn accept(item: &Large, world: &World) -> Result<(), String> {
    world.check(format!("write {}", item.id))?;
    if item.id % 11 == 2 { Err("bad".to_owned()) } else { Ok(()) }
}

#[writer]
fn keep(
    items: &[Large],
    transaction: &Transaction,
    #[resource] world: &World,
) -> Result<(), String> {
    assert!(items.iter().map(|item| *item.bytes).sum::<usize>() <= 20 << 20);
    items.iter().try_for_each(|item| {
        transaction.execute("INSERT INTO ids VALUES ($1)", item.id).unwrap();
        accept(item, world)
    })
}

#[writer]
fn send(item: &Large, #[resource] world: &World) -> Result<(), String> {
    accept(item, world).map(|()| world.note(item.id))
}

macro_rules! steps {
    ($($name:ident($seed:ident): $split:ident$(.$more:ident($argument:expr))?, $writer:ident;)*) => {$(
        #[step(chunk = chunk)]
        fn $name($seed: u64, chunk: usize) -> impl ChunkStep {
            read(Records { seed: $seed, last: 0 })
                .process($split::with($seed))$(.$more($argument))?
                .skip(1, |_| false)
                .process(screen::with())
                .skip(100, |error| error == "bad")
                .write($writer::with())
                .skip(100, |error| error == "bad")
        }
    )*};
}

steps! {
    ahead(seed): split_up, keep;
    on_threads(seed): split_up.concurrency(3), keep;
    in_transaction(seed): split_and_note, keep;
    one_by_one(seed): split_up, send;
}

fn written_of(records: u32) -> Vec<u32> {
    (1..=records).flat_map(parts_of).filter(|id| id % 11 > 2).collect()
}

/// Fails the step once, at a random item, and runs it again.
fn check(call: fn(u64, usize) -> batch_core::Call<Counts>, rolls_back: bool) {
    for seed in 0..rounds(25) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (world, mut test) = world_and_test();
        test.execute("CREATE TABLE seen (id BIGINT UNIQUE)");
        let chunk = random.choice([1, 2, 5, 10, 1000]).unwrap();
        let culprit = random.choice(written_of(RECORDS)).unwrap();
        let action = format!("{} {culprit}", random.choice(["process", "write"]).unwrap());
        world.fail(&action, ALWAYS);
        assert!(test.run(call(seed, chunk as usize)).failed().contains(&action), "seed {seed}");
        if rolls_back {
            assert_eq!(ids(&test), written_of((culprit / 100 - 1) / chunk * chunk), "seed {seed}");
        }

        world.fail(&action, 0);
        let counts = test.run(call(seed, chunk as usize)).completed();
        let sent = world.log().iter().map(|id| id.parse().unwrap()).collect();
        assert_eq!(if rolls_back { ids(&test) } else { sent }, written_of(RECORDS), "seed {seed}");
        let parts = |rests: &[u32]| {
            (1..=RECORDS).flat_map(parts_of).filter(|id| rests.contains(&(id % 11))).count() as u64
        };
        assert_eq!(
            [counts.read, counts.written, counts.filtered, counts.skipped],
            [RECORDS.into(), written_of(RECORDS).len() as u64, parts(&[1]) + 4, parts(&[0, 2])],
            "seed {seed}"
        );
        if rolls_back {
            assert_eq!(counts.chunks, u64::from(RECORDS.div_ceil(chunk)), "seed {seed}");
        }
    }
}

#[test]
fn a_chunk_in_parts_commits_whole_or_not_at_all() {
    check(ahead::with, true);
    check(on_threads::with, true);
    check(in_transaction::with, true);
}

#[test]
fn a_one_item_writer_gets_each_item_of_a_chunk_in_parts_once() {
    check(one_by_one::with, false);
}

#[test]
fn a_crash_at_any_commit_leaves_whole_chunks() {
    for call in [ahead::with, on_threads::with, in_transaction::with] {
        for commit in 1..=3 {
            let (_, mut test) = world_and_test();
            test.execute("CREATE TABLE seen (id BIGINT UNIQUE)");
            test.crash::<ahead>(Point::BeforeCommit(commit));
            test.crash::<on_threads>(Point::BeforeCommit(commit));
            test.crash::<in_transaction>(Point::BeforeCommit(commit));
            assert_eq!(test.run(call(1, 10)).status, Status::Crashed);
            assert!([0, 10, 20, 30].map(written_of).contains(&ids(&test)));
            test.run(call(1, 10)).completed();
            assert_eq!(ids(&test), written_of(RECORDS));
        }
    }
}

#[writer(idempotent)]
fn post(items: &[Large], context: &Context<'_>, #[resource] world: &World) -> Result<(), String> {
    items.iter().enumerate().try_for_each(|(index, item)| {
        let key = context.item_key(index).to_string();
        world.check(format!("post {}", item.id))?;
        world.note(format!("{} {}", item.id, key.split_once('-').unwrap().1));
        Ok(())
    })
}

#[step(chunk = 1000)]
fn posted(seed: u64) -> impl ChunkStep {
    read(Records { seed, last: 0 })
        .process(split_up::with(seed))
        .write(post::with())
        .retry(2, |_| true)
}

#[test]
fn an_item_has_one_key_wherever_its_chunk_is_cut() {
    let all = Vec::from_iter((1..=RECORDS).flat_map(parts_of));
    let keys = all.iter().map(|id| format!("{id} {}-{}", id / 100 - 1, id % 100));
    let expected = BTreeSet::from_iter(keys);
    for seed in 0..rounds(5) {
        let (world, mut test) = world_and_test();
        let culprit = fastrand::Rng::with_seed(seed).choice(&all).unwrap();
        world.fail(&format!("post {culprit}"), ALWAYS);
        test.run(posted::with(seed)).failed();
        world.fail(&format!("post {culprit}"), 1);
        assert_eq!(test.run(posted::with(seed)).completed().written, all.len() as u64);
        assert_eq!(BTreeSet::from_iter(world.log()), expected, "seed {seed}");
    }
}

#[processor(flat)]
fn pages(id: Id, #[resource] world: &World) -> Result<Vec<String>, String> {
    world.check(format!("process {}", id.id))?;
    Ok(vec![id.id.to_string().repeat(1 << 20); 3])
}

#[step(chunk = 4)]
fn print(input: &Path, output: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).process(pages::with()).write(LinesWriter::to(output))
}

#[test]
fn a_file_loses_the_parts_of_a_chunk_that_failed() {
    let (world, mut test) = world_and_test();
    let (input, output) = (id_file(&test, 1..=9), test.path("out.txt"));
    world.fail("process 8", 1);
    assert_eq!(test.run(print::with(&input, &output)).counts.written, 12);
    assert_eq!(test.run(print::with(&input, &output)).completed().written, 27);
    let pages = (1..=9).map(|id| (id.to_string().repeat(1 << 20) + "\n").repeat(3));
    assert!(std::fs::read_to_string(output).unwrap() == pages.collect::<String>());
}
