use std::collections::HashSet;

use super::*;

/// Puts the stages before the one that fails at 7, in chunks of 3, and checks the table.
macro_rules! resumes_after {
    ($($stage:expr),* => $midway:expr, $whole:expr) => {{
        #[step(chunk = 3)]
        fn copy() -> impl ChunkStep {
            read(one_to_ten::with()).process(call_service::with())$(.process($stage))*.write(store::with())
        }
        resumes(copy::with(), &$midway, $whole)
    }};
}

#[test]
fn by_value_and_by_reference_in_a_chain_with_configuration() {
    #[processor(pure)]
    fn spell(number: u32, suffix: &str) -> String {
        format!("{number}{suffix}")
    }
    #[processor]
    fn parse(text: &str) -> Result<u32, std::num::ParseIntError> {
        text.parse()
    }
    #[processor]
    fn add(number: &u32, more: u32) -> u32 {
        number + more
    }
    resumes_after!(spell::with("0"), parse::with(), add::with(1) => [11, 21, 31, 41, 51, 61], (1..=10).map(|n| n * 10 + 1));
    assert_eq!(add(&1, 2), 3);
}

#[test]
fn none_filters_bare_in_a_result_or_behind_an_alias() {
    type Kept = anyhow::Result<Option<u32>>;
    #[processor]
    fn even(number: u32) -> Option<u32> {
        number.is_multiple_of(2).then_some(number)
    }
    #[processor]
    fn not_four(number: u32) -> Kept {
        Ok(Some(number).filter(|&number| number != 4))
    }
    resumes_after!(even::with(), not_four::with() => [2, 6], [2, 6, 8, 10]);
}

#[test]
fn flat_makes_several_or_none() {
    #[processor(flat)]
    fn fives(number: u32) -> Result<Vec<u32>, String> {
        Ok(if number.is_multiple_of(5) { vec![number, number + 1] } else { Vec::new() })
    }
    #[processor(flat, pure)]
    fn twice(number: &u32) -> impl Iterator<Item = u32> {
        [*number; 2].into_iter()
    }
    resumes_after!(fives::with(), twice::with() => [5, 5, 6, 6], [5, 5, 6, 6, 10, 10, 11, 11]);
}

#[processor]
fn sum(number: u32, #[state] total: &mut u32, #[resource] service: &Service) -> Result<u32, Down> {
    *total += number;
    service.call(number).map(|_| *total)
}

#[test]
fn state_is_restored_on_restart() {
    #[step(chunk = 5)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).process(sum::with()).write(store::with())
    }
    resumes(copy::with(), &[1, 3, 6, 10, 15], [1, 3, 6, 10, 15, 21, 28, 36, 45, 55]);
}

#[test]
fn state_is_put_back_after_a_failed_call() {
    #[step(chunk = 5)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with())
            .process(sum::with())
            .retry(2, when!(Down(2)))
            .skip(1, when!(Down(7)))
            .write(store::with())
    }
    let (mut test, _) = failing_at(&[2, 7]);
    test.run(copy::with()).completed();
    assert_eq!(stored(&test), [1, 3, 6, 10, 15, 21, 29, 38, 48]);
}

#[test]
fn what_a_processor_writes_in_the_transaction_is_written_once() {
    #[processor]
    fn audit(number: u32, transaction: &Transaction) -> Result<u32> {
        transaction.execute("INSERT INTO audit VALUES ($1)", number).map(|_| number)
    }
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with())
            .process(audit::with())
            .process(call_service::with())
            .write(store::with())
    }
    let (mut test, _) = failing_at(&[7]);
    test.execute("CREATE TABLE audit (n INTEGER)");
    test.run(copy::with()).failed();
    assert_eq!(test.query::<u32>("SELECT n FROM audit"), [1, 2, 3, 4]);
    test.run(copy::with()).completed();
    assert_eq!(test.query::<u32>("SELECT n FROM audit"), Vec::from_iter(1..=10));
}

#[test]
fn an_items_key_is_its_own_and_survives_a_restart() {
    type Seen = Arc<Mutex<Vec<(u32, ItemKey)>>>;
    #[processor]
    fn note(number: u32, key: ItemKey, #[resource] seen: &Seen) -> u32 {
        seen.lock().unwrap().push((number, key));
        number
    }
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with())
            .process(note::with())
            .process(call_service::with())
            .write(store::with())
    }
    let seen = Seen::default();
    let mut test = failing_at(&[7]).0.resource(seen.clone());
    test.run(copy::with()).failed();
    test.run(copy::with()).completed();
    let seen = seen.lock().unwrap();
    assert!(seen.len() > 10);
    assert_eq!(seen.iter().collect::<HashSet<_>>().len(), 10);
    assert_eq!(seen.iter().map(|(_, key)| key).collect::<HashSet<_>>().len(), 10);
}

#[test]
fn a_missing_resource_is_reported_before_the_first_step() {
    #[step]
    fn prepare(transaction: &Transaction) -> Result<()> {
        transaction.execute_batch("CREATE TABLE out (n INTEGER)")
    }
    #[step]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).process(call_service::with()).write(store::with())
    }
    #[job]
    fn both() -> JobResult<Counts> {
        prepare()?;
        copy()
    }
    let mut test = Test::new();
    let error = test.try_run(both::with()).map(drop).unwrap_err().to_string();
    assert!(error.contains("Service"), "{error}");
    assert!(!test.database().connect().unwrap().has_table("out").unwrap());
}

#[test]
fn a_stop_or_an_outage_inside_another_error_is_not_skipped() {
    use batch_core::{Error, ErrorKind};
    #[processor]
    fn stopped(_: u32) -> anyhow::Result<u32> {
        Err(Error::with_kind(ErrorKind::Stopped, "stopped").into())
    }
    #[step]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).process(stopped::with()).skip(10, when!(_)).write(store::with())
    }
    let outcome = failing_at(&[]).0.run(copy::with());
    assert_eq!((outcome.status, outcome.counts.skipped), (Status::Stopped, 0));
}
