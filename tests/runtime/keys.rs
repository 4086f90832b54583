//! Chunk writers that send `ItemKey`s to a service.

use std::collections::BTreeMap;

use batch_core::Launch;
use batch_core::prelude::*;

use crate::support::*;

const BAD: u32 = 13;

/// The service takes all but the bad record.
#[writer]
fn post(ids: &[Id], context: &Context<'_>, #[resource] world: &World) -> Result<(), String> {
    for (index, Id { id }) in ids.iter().enumerate().filter(|(_, it)| it.id != BAD) {
        world.note(format!("{} {id}", context.item_key(index)));
    }
    if ids.contains(&Id { id: BAD }) { Err("bad record".into()) } else { Ok(()) }
}

/// The first id under each key, sorted.
fn taken(world: &World) -> Vec<u32> {
    let log = world.log();
    let by_key = BTreeMap::from_iter(log.iter().rev().map(|line| line.split_once(' ').unwrap()));
    let mut ids = Vec::from_iter(by_key.values().map(|id| id.parse::<u32>().unwrap()));
    ids.sort_unstable();
    ids
}

#[processor]
fn record(id: Id, transaction: &Transaction) -> batch_core::Result<Id> {
    transaction.execute("INSERT INTO seen VALUES ($1)", id.id).map(|_| id)
}

#[step(chunk = 4)]
fn post_file(input: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).process(record::with()).write(post::with())
}

#[job]
fn posting(input: PathBuf) -> JobResult {
    post_file(&input)?;
    Ok(())
}

#[test]
fn a_record_of_a_failed_chunk_may_be_mended_but_not_moved() {
    for place in [1, 5] {
        let (world, mut test) = world_and_test();
        test.execute("CREATE TABLE seen (id INT)");
        let with = |ids: &[u32]| {
            let mut all = Vec::from_iter(1..=9);
            all.splice(place..=place, ids.iter().copied());
            all
        };
        let input = id_file(&test, with(&[BAD]));
        test.run(posting::with(input.clone())).failed();
        let sent = world.log();

        for (ids, line) in [(&[][..], place + 2), (&[20, 21], place + 4)] {
            id_file(&test, with(ids));
            let refusal = test.run(posting::with(input.clone())).failed();
            assert!(refusal.contains(&format!("ids.csv, line {line} has moved")), "{refusal}");
            assert_eq!(world.log(), sent);
        }
        id_file(&test, with(&[place as u32 + 1]));
        test.run(posting::with(input)).completed();
        assert_eq!(taken(&world), Vec::from_iter(1..=9));
        assert_eq!(test.query::<u32>("SELECT id FROM seen ORDER BY id"), taken(&world));
    }
}

#[test]
fn a_move_can_be_accepted() {
    let (_, mut test) = world_and_test();
    test.execute("CREATE TABLE seen (id INT)");
    test.run(posting::with(id_file(&test, [1, BAD, 3]))).failed();
    test.run(posting::with(id_file(&test, [1, 3]))).failed();
    test.run(Launch::restart(1).accept_changes()).completed();
}

#[reader]
fn lines_of(input: &str) -> std::io::Result<impl Iterator<Item = Id>> {
    let text = std::fs::read_to_string(input)?;
    Ok(Vec::from_iter(text.lines().flat_map(str::parse).map(|id| Id { id })).into_iter())
}

#[step(chunk = 4)]
fn post_own(input: &str) -> impl ChunkStep {
    read(lines_of::with(input)).write(post::with())
}

#[test]
fn the_items_of_a_reader_function_are_recognised_too() {
    let (world, mut test) = world_and_test();
    let input = id_file(&test, [1, 2, 3, 4, 5, BAD, 7]).display().to_string();
    test.run(post_own::with(&input)).failed();
    id_file(&test, [1, 2, 3, 4, 5, 7]);
    let refusal = test.run(post_own::with(&input)).failed();
    assert!(refusal.contains("item 6 has moved"), "{refusal}");
    id_file(&test, 1..=7);
    test.run(post_own::with(&input)).completed();
    assert_eq!(taken(&world), Vec::from_iter(1..=7));
}

#[writer]
fn post_without_keys(ids: &[Id]) -> Result<(), String> {
    if ids.contains(&Id { id: BAD }) { Err("bad record".into()) } else { Ok(()) }
}

#[step]
fn post_plainly(input: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).write(post_without_keys::with())
}

#[test]
fn without_keys_a_bad_record_may_be_deleted() {
    let (_, mut test) = world_and_test();
    test.run(post_plainly::with(&id_file(&test, [1, BAD, 3]))).failed();
    assert_eq!(test.run(post_plainly::with(&id_file(&test, [1, 3]))).completed().written, 2);
}
