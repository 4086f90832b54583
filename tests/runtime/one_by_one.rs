//! Writers that take one item and cannot roll back.

use std::collections::{HashMap, HashSet};
use std::sync::Barrier;

use batch_core::prelude::*;
use batch_core::testing::Point;

use crate::support::*;

#[writer]
fn send(id: &u32, key: ItemKey, #[resource] world: &World) -> Result<(), String> {
    world.check(format!("send {id}"))?;
    world.note(format!("{id} {key}"));
    Ok(())
}

fn sent(world: &World) -> Vec<u32> {
    world.log().iter().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect()
}

#[step]
fn mail() -> impl ChunkStep {
    read(numbers::with(10)).write(send::with())
}

#[test]
fn a_failure_repeats_nothing_and_a_crash_one_item_under_the_same_key() {
    let (world, mut test) = world_and_test();
    world.fail("send 4", 1);
    assert_eq!(test.run(mail::with()).counts.written, 3);
    test.crash::<mail>(Point::BeforeCommit(3));
    test.run(mail::with());
    let counts = test.run(mail::with()).completed();
    assert_eq!((counts.read, counts.written), (10, 10));
    assert_eq!(sent(&world), [1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 10]);
    assert_eq!(HashSet::<String>::from_iter(world.log()).len(), 10);

    test.run(mail::with()).completed();
    assert_eq!(
        HashSet::<String>::from_iter(world.log()).len(),
        20,
        "another instance has other keys"
    );
}

#[processor(flat)]
fn three_of(id: u32) -> [u32; 3] {
    [id * 10, id * 10 + 1, id * 10 + 2]
}

#[step]
fn mail_parts() -> impl ChunkStep {
    read(numbers::with(2)).process(three_of::with()).write(send::with())
}

#[test]
fn the_parts_of_one_record_are_not_sent_again() {
    let (world, mut test) = world_and_test();
    world.fail("send 22", 1);
    test.run(mail_parts::with()).failed();
    assert_eq!(test.run(mail_parts::with()).completed().written, 6);
    assert_eq!(sent(&world), [10, 11, 12, 20, 21, 22]);
    let keys: HashSet<_> = world.log().iter().map(|line| line[3..].to_owned()).collect();
    assert_eq!(keys.len(), 6);
}

#[step]
fn mail_concurrently(#[tunable] limit: u32) -> impl ChunkStep {
    read(numbers::with(200)).write(send::with()).concurrency(8).skip(limit, when!(_))
}

#[test]
fn concurrent_calls_that_end_after_a_failure_are_not_repeated() {
    let (world, mut test) = world_and_test();
    world.fail("send 50", ALWAYS);
    world.fail("send 120", ALWAYS);
    for limit in [0, 1] {
        test.run(mail_concurrently::with(limit)).failed();
    }
    let counts = test.run(mail_concurrently::with(2)).completed();
    assert_eq!((counts.read, counts.written, counts.skipped), (200, 198, 2));
    let mut sent = sent(&world);
    sent.sort_unstable();
    assert_eq!(sent, Vec::from_iter((1..=200).filter(|id| ![50, 120].contains(id))));
}

#[test]
fn a_crash_repeats_at_most_one_item_for_each_concurrent_call() {
    let (world, mut test) = world_and_test();
    test.crash::<mail_concurrently>(Point::BeforeCommit(9));
    assert_eq!(test.run(mail_concurrently::with(0)).status, Status::Crashed);
    test.run(mail_concurrently::with(0)).completed();
    assert_eq!(HashSet::<u32>::from_iter(sent(&world)).len(), 200);
    assert!(sent(&world).len() <= 208, "{}", sent(&world).len());
}

type Unordered = (u32, HashMap<u32, u32>, HashSet<u32>);

#[reader]
fn unordered() -> impl Iterator<Item = Unordered> {
    (1..=2).map(|id| (id, (0..50).zip(0..).collect(), (0..50).collect()))
}

#[processor(flat)]
fn three_of_unordered(record: Unordered) -> [u32; 3] {
    three_of(record.0)
}

#[step]
fn mail_unordered() -> impl ChunkStep {
    read(unordered::with()).process(three_of_unordered::with()).write(send::with())
}

#[test]
fn a_record_that_holds_a_hash_map_is_recognised_as_sent() {
    let (world, mut test) = world_and_test();
    world.fail("send 22", 1);
    test.run(mail_unordered::with()).failed();
    test.run(mail_unordered::with()).completed();
    assert_eq!(sent(&world), [10, 11, 12, 20, 21, 22]);
}

#[processor]
fn bare(record: Id) -> u32 {
    record.id
}

#[step]
fn mail_file(input: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).process(bare::with()).write(send::with()).concurrency(4)
}

#[test]
fn a_record_does_not_get_the_key_under_which_another_was_sent() {
    let (world, mut test) = world_and_test();
    let input = id_file(&test, 1..=4);
    world.fail("send 1", ALWAYS);
    test.run(mail_file::with(&input)).failed();

    id_file(&test, 2..=5);
    let refusal = test.run(mail_file::with(&input)).failed();
    assert!(refusal.contains("ids.csv, line 3 is not the record that was already"), "{refusal}");

    id_file(&test, [100, 2, 3, 4, 5]);
    test.run(mail_file::with(&input)).completed();
    let mut sent = sent(&world);
    sent.sort_unstable();
    assert_eq!(sent, [2, 3, 4, 5, 100]);
}

#[job]
fn mailing(input: PathBuf) -> JobResult {
    mail_file(&input)?;
    Ok(())
}

#[test]
fn a_sent_record_that_was_edited_keeps_its_key_once_that_is_accepted() {
    let (world, mut test) = world_and_test();
    let input = id_file(&test, 1..=2);
    world.fail("send 1", 1);
    test.run(mailing::with(input.clone())).failed();
    id_file(&test, ["1", "02"]);
    test.run(mailing::with(input)).failed();
    test.run(Launch::restart(1).accept_changes()).completed();
    assert_eq!((sent(&world).len(), HashSet::<String>::from_iter(world.log()).len()), (3, 2));
}

#[writer]
fn meet(_: &u32, barrier: &Barrier) {
    barrier.wait();
}

#[processor]
fn meet_first(id: u32, barrier: &Barrier) -> u32 {
    barrier.wait();
    id
}

#[step]
fn need_company() -> impl ChunkStep {
    read(numbers::with(20))
        .process(meet_first::with(Barrier::new(10)))
        .concurrency(10)
        .write(meet::with(Barrier::new(5)))
        .concurrency(5)
}

#[test]
fn as_many_calls_overlap_as_the_concurrency_says() {
    assert_eq!(world_and_test().1.run(need_company::with()).completed().written, 20);
}
