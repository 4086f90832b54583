//! Values that JSON does not hold as they are.

use std::collections::{HashMap, HashSet};

use batch_core::prelude::*;
use batch_core::testing::Point;

use crate::support::*;

#[processor]
fn track_least(id: u32, #[state] least: &mut Option<f64>) -> u32 {
    *least = Some(if id == 3 { f64::NEG_INFINITY } else { least.unwrap_or(0.0) });
    id
}

#[step(chunk = 2)]
fn infinite_state() -> impl ChunkStep {
    read(numbers::with(6)).process(track_least::with()).write(store::with())
}

#[reader]
fn nested_cursor(#[state] cursor: &mut Option<Option<u32>>) -> Option<u32> {
    cursor.replace(None).is_none().then_some(1)
}

#[step(chunk = 1)]
fn nested_state() -> impl ChunkStep {
    read(nested_cursor::with()).write(store::with())
}

#[step]
fn mean(count: f64) -> Vec<Option<f64>> {
    vec![Some(0.0 / count)]
}

#[test]
fn a_value_that_would_read_back_as_another_is_never_committed() {
    let (_, mut test) = world_and_test();
    let error = test.run(infinite_state::with()).failed();
    assert!(error.contains("track_least") && error.contains("number -inf"), "{error}");
    assert_eq!(ids(&test), [1, 2]);
    let error = test.run(nested_state::with()).failed();
    assert!(error.contains("would read back as `None`"), "{error}");
    assert!(test.run(mean::with(0.0)).failed().contains("number NaN"));
    assert_eq!(test.run(mean::with(2.0)).completed(), [Some(0.0)]);
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Filter {
    regions: HashMap<u8, Vec<HashSet<u32>>>,
}

fn filter() -> Filter {
    Filter { regions: HashMap::from([(1, vec![(0..50).collect()])]) }
}

#[step(chunk = 2)]
fn filtered(_filter: &Filter) -> impl ChunkStep {
    read(numbers::with(4)).write(store::with())
}

#[job]
fn with_sets(filter: Filter) -> JobResult {
    for each in [filter] {
        filtered(&each)?;
    }
    Ok(())
}

#[test]
fn a_set_within_a_parameter_an_element_or_an_argument_is_no_change() {
    let (_, mut test) = world_and_test();
    test.crash::<filtered>(Point::AfterCommit(1));
    assert_eq!(test.run(with_sets::with(filter())).status, Status::Crashed);
    test.run(with_sets::with(filter())).completed();
    assert_eq!(ids(&test), up_to(4));
}

#[reader(paged)]
fn stuck(#[state] seen: &mut HashSet<u32>) -> Vec<u32> {
    *seen = (0..50).collect();
    vec![1]
}

#[step(chunk = 1)]
fn stuck_pages() -> impl ChunkStep {
    read(stuck::with()).write(store::with())
}

#[test]
fn a_new_order_of_a_set_does_not_count_as_the_next_page() {
    let (_, mut test) = world_and_test();
    test.fail::<stuck_pages>(Point::Item(20));
    assert!(test.run(stuck_pages::with()).failed().contains("without changing its state"));
}
