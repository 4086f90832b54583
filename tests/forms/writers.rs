use std::collections::HashSet;

use super::*;

#[writer]
fn insert(
    numbers: &[u32],
    table: &str,
    transaction: &Transaction,
    #[resource] service: &Service,
) -> anyhow::Result<()> {
    for &number in numbers {
        transaction.execute(&format!("INSERT INTO {table} VALUES ($1)"), service.call(number)?)?;
    }
    Ok(())
}

#[test]
fn a_chunk_in_the_transaction_is_written_once() {
    #[step(chunk = 4)]
    fn copy(table: &str) -> impl ChunkStep {
        read(one_to_ten::with()).write(insert::with(table))
    }
    resumes(copy::with("out"), &[1, 2, 3, 4], 1..=10);
}

#[test]
fn one_item_in_the_transaction_is_written_once() {
    #[writer]
    fn insert_one(
        number: &u32,
        transaction: &Transaction,
        #[resource] service: &Service,
    ) -> anyhow::Result<()> {
        insert(&[*number], "out", transaction, service)
    }
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).write(insert_one::with())
    }
    resumes(copy::with(), &[1, 2, 3, 4], 1..=10);
}

#[writer]
fn running_sum(
    numbers: &[u32],
    #[state] total: &mut u32,
    transaction: &Transaction,
    #[resource] service: &Service,
) -> anyhow::Result<()> {
    for &number in numbers {
        *total += number;
        service.call(number)?;
        store(total, transaction)?;
    }
    Ok(())
}

#[test]
fn state_is_restored_on_restart() {
    #[step(chunk = 5)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).write(running_sum::with())
    }
    resumes(copy::with(), &[1, 3, 6, 10, 15], [1, 3, 6, 10, 15, 21, 28, 36, 45, 55]);
}

#[test]
fn state_is_put_back_while_a_bad_item_is_searched_for() {
    #[step(chunk = 5)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).write(running_sum::with()).skip(1, when!(e if e.is::<Down>()))
    }
    let (mut test, _) = failing_at(&[7; 10]);
    assert_eq!(test.run(copy::with()).completed().skipped, 1);
    assert_eq!(stored(&test), [1, 3, 6, 10, 15, 21, 29, 38, 48]);
}

#[test]
fn outside_the_transaction_a_chunk_is_repeated() {
    #[writer]
    fn send(numbers: &[u32], #[resource] service: &Service) -> Result<(), Down> {
        numbers.iter().try_for_each(|&number| service.call(number).map(drop))
    }
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).write(send::with())
    }
    let (mut test, service) = failing_at(&[7]);
    test.run(copy::with()).failed();
    test.run(copy::with()).completed();
    assert_eq!(service.passed(), [1, 2, 3, 4, 5, 6, 5, 6, 7, 8, 9, 10]);
}

#[test]
fn an_idempotent_chunk_may_be_retried() {
    #[writer(idempotent)]
    fn put(numbers: &[u32], #[resource] service: &Service) -> Result<(), Down> {
        numbers.iter().try_for_each(|&number| service.call(number).map(drop))
    }
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).write(put::with()).retry(2, when!(_))
    }
    let (mut test, service) = failing_at(&[2, 9, 9]);
    test.run(copy::with()).failed();
    assert_eq!(test.run(copy::with()).completed().written, 10);
    assert_eq!(service.passed(), [1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
}

type Keys = Arc<Mutex<HashSet<(u32, ItemKey)>>>;

#[writer]
fn send_one(
    number: &u32,
    key: ItemKey,
    #[resource] service: &Service,
    #[resource] keys: &Keys,
) -> Result<(), Down> {
    keys.lock().unwrap().insert((*number, key));
    service.call(*number).map(drop)
}

#[test]
fn outside_the_transaction_only_the_failed_item_is_repeated_under_its_key() {
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).write(send_one::with())
    }
    let ((test, service), keys) = (failing_at(&[7]), Keys::default());
    let mut test = test.resource(keys.clone());
    test.run(copy::with()).failed();
    test.run(copy::with()).completed();
    assert_eq!(service.passed(), Vec::from_iter(1..=10));
    let keys = keys.lock().unwrap();
    assert_eq!(
        (keys.len(), keys.iter().map(|(_, key)| key).collect::<HashSet<_>>().len()),
        (10, 10)
    );
}

#[test]
fn concurrent_calls_resume_with_every_item_sent() {
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).write(send_one::with()).concurrency(3)
    }
    let ((test, service), keys) = (failing_at(&[7]), Keys::default());
    let mut test = test.resource(keys.clone());
    test.run(copy::with()).failed();
    assert_eq!(test.run(copy::with()).completed().written, 10);
    assert_eq!(HashSet::<u32>::from_iter(service.passed()), (1..=10).collect());
    assert_eq!(keys.lock().unwrap().len(), 10);
}
