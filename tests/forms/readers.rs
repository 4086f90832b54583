use std::io::{BufRead, BufReader};

use batch_core::testing::Point;

use super::*;

#[reader]
fn lines(path: &Path) -> std::io::Result<impl Iterator<Item = anyhow::Result<u32>>> {
    Ok(BufReader::new(std::fs::File::open(path)?).lines().map(|line| Ok(line?.parse()?)))
}

#[step(chunk = 3)]
fn from_file(path: &Path) -> impl ChunkStep {
    read(lines::with(path)).skip(1, when!(_)).process(call_service::with()).write(store::with())
}

#[test]
fn an_iterator_is_called_again_and_passed_over() {
    #[reader]
    fn up_to(last: u32, #[resource] service: &Service) -> impl Iterator<Item = Result<u32, Down>> {
        (1..=last).map(|number| service.call(number))
    }
    #[step(chunk = 3)]
    fn copy() -> impl ChunkStep {
        read(up_to::with(10)).write(store::with())
    }
    resumes(copy::with(), &[1, 2, 3, 4, 5, 6], 1..=10);
}

#[test]
fn a_pure_collection_resumes() {
    #[reader(pure)]
    fn listed(numbers: &[u32]) -> Vec<u32> {
        numbers.to_vec()
    }
    #[step(chunk = 2)]
    fn copy(numbers: &[u32]) -> impl ChunkStep {
        read(listed::with(numbers)).process(call_service::with()).write(store::with())
    }
    resumes(copy::with(&[9, 8, 7, 6]), &[9, 8], [9, 8, 7, 6]);
}

#[test]
fn an_iterator_refuses_input_that_changed_before_its_place() {
    let (mut test, _) = failing_at(&[7]);
    let path = test.file("in.txt", "1\nx\n3\n4\n7\n");
    assert!(test.run(from_file::with(&path)).failed().contains("lines, item 5"));
    for (changed, cause) in
        [("1\nx\n2\n4\n7\n", "first 3 items are not"), ("1\nx\n", "ends after 2")]
    {
        test.file("in.txt", changed);
        let error = test.run(from_file::with(&path)).failed();
        assert!(error.contains("reader `lines` has changed") && error.contains(cause), "{error}");
    }
    test.file("in.txt", "1\nx\n3\n5\n8\n");
    assert_eq!(test.run(from_file::with(&path)).completed().skipped, 1);
    assert_eq!(stored(&test), [1, 3, 5, 8]);
}

#[test]
fn an_iterator_that_cannot_be_made_is_not_skipped() {
    let (mut test, _) = failing_at(&[]);
    let outcome = test.run(from_file::with(&test.path("missing.txt")));
    assert_eq!(outcome.counts.skipped, 0);
    assert!(outcome.failed().contains("reader `lines`"));
}

#[reader]
fn count(#[state] last: &mut u32, #[resource] service: &Service) -> Result<Option<u32>, Down> {
    *last += 1;
    (*last <= 10).then(|| service.call(*last)).transpose()
}

#[test]
fn the_next_item_comes_from_the_committed_state() {
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(count::with()).write(store::with())
    }
    let service = resumes(copy::with(), &[1, 2, 3, 4], 1..=10);
    assert_eq!(service.passed(), [1, 2, 3, 4, 5, 6, 5, 6, 7, 8, 9, 10]);
}

#[test]
fn a_retry_puts_the_state_back_and_a_skip_moves_on() {
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(count::with()).retry(2, when!(_)).skip(1, when!(_)).write(store::with())
    }
    let (mut test, _) = failing_at(&[3, 7, 7]);
    let counts = test.run(copy::with()).completed();
    assert_eq!((counts.retried, counts.skipped), (2, 1));
    assert_eq!(stored(&test), [1, 2, 3, 4, 5, 6, 8, 9, 10]);
}

#[test]
fn a_failure_that_leaves_the_state_alone_is_not_skipped() {
    #[reader]
    fn stuck(#[state] _last: &mut u32) -> Result<Option<u32>, Down> {
        Err(Down(1))
    }
    #[step]
    fn copy() -> impl ChunkStep {
        read(stuck::with()).skip(Limit::UNLIMITED, when!(_)).write(store::with())
    }
    let outcome = failing_at(&[]).0.run(copy::with());
    assert_eq!((outcome.status, outcome.counts.skipped), (Status::Failed, 0));
}

#[test]
fn a_reader_takes_from_a_queue_in_the_chunks_transaction() {
    #[reader]
    fn dequeue(#[state] _: &mut (), transaction: &Transaction) -> Result<Option<u32>> {
        transaction.query_optional(
            "DELETE FROM queue WHERE n = (SELECT min(n) FROM queue) RETURNING n",
            (),
        )
    }
    #[step(chunk = 2)]
    fn drain() -> impl ChunkStep {
        read(dequeue::with()).process(call_service::with()).write(store::with())
    }
    let (mut test, _) = failing_at(&[7]);
    test.execute(
        "CREATE TABLE queue (n INTEGER); INSERT INTO queue VALUES (4), (5), (6), (7), (8)",
    );
    assert_eq!(test.run(drain::with()).status, Status::Failed);
    assert_eq!(test.query::<u32>("SELECT n FROM queue"), [6, 7, 8]);
    test.run(drain::with()).completed();
    assert_eq!(stored(&test), [4, 5, 6, 7, 8]);
}

#[test]
fn a_page_is_fetched_again_from_the_state_before_it() {
    #[reader(paged)]
    fn pages(size: u32, #[state] page: &mut u32) -> impl Iterator<Item = u32> + use<> {
        *page += 1;
        (*page - 1) * size + 1..=(*page * size).min(10)
    }
    #[step(chunk = chunk)]
    fn copy(size: u32, #[tunable] chunk: usize) -> impl ChunkStep {
        read(pages::with(size)).write(store::with())
    }
    for (size, chunk, item) in [(4, 3, 7), (4, 4, 5), (2, 5, 10), (10, 1, 2), (3, 2, 1)] {
        let (mut test, _) = failing_at(&[]);
        test.crash::<copy>(Point::Item(item));
        assert_eq!(test.run(copy::with(size, chunk)).status, Status::Crashed);
        assert_eq!(stored(&test).len(), (item as usize - 1) / chunk * chunk);
        test.run(copy::with(size, chunk + 1)).completed();
        assert_eq!(stored(&test), Vec::from_iter(1..=10));
    }
}

#[test]
fn pages_that_end_with_none_may_be_empty_and_are_retried_but_not_skipped() {
    #[reader(paged)]
    fn pages(
        #[state] page: &mut u32,
        #[resource] service: &Service,
    ) -> Result<Option<Vec<u32>>, Down> {
        *page += 1;
        Ok([vec![1, 2, 3], vec![], vec![4]].into_iter().nth(service.call(*page)? as usize - 1))
    }
    #[step(chunk = 2)]
    fn copy() -> impl ChunkStep {
        read(pages::with()).retry(2, when!(_)).skip(10, when!(_)).write(store::with())
    }
    let (mut test, _) = failing_at(&[1, 3, 3]);
    assert!(test.run(copy::with()).failed().contains("failed at 3"));
    assert_eq!(test.run(copy::with()).completed().skipped, 0);
    assert_eq!(stored(&test), [1, 2, 3, 4]);
}

#[test]
fn a_half_read_page_that_changed_is_refused() {
    #[reader(paged)]
    fn pages(#[state] done: &mut bool, transaction: &Transaction) -> Result<Vec<u32>> {
        if std::mem::replace(done, true) {
            Ok(Vec::new())
        } else {
            transaction.query("SELECT n FROM page ORDER BY n", ())
        }
    }
    #[step(chunk = 2)]
    fn copy() -> impl ChunkStep {
        read(pages::with()).process(call_service::with()).write(store::with())
    }
    let (mut test, _) = failing_at(&[7]);
    test.execute("CREATE TABLE page (n INTEGER); INSERT INTO page VALUES (5), (6), (7)");
    test.run(copy::with()).failed();
    test.execute("INSERT INTO page VALUES (1)");
    assert!(test.run(copy::with()).failed().contains("reader `pages` was in has changed"));
    test.execute("UPDATE page SET n = 9 WHERE n = 1");
    test.run(copy::with()).completed();
    assert_eq!(stored(&test), [5, 6, 7, 9]);
}

#[test]
fn a_page_that_leaves_the_state_alone_is_refused() {
    #[reader(paged)]
    fn pages(#[state] page: &mut u32) -> Vec<u32> {
        vec![*page]
    }
    #[step]
    fn copy() -> impl ChunkStep {
        read(pages::with()).write(store::with())
    }
    assert!(failing_at(&[]).0.run(copy::with()).failed().contains("without changing its state"));
}

#[test]
fn a_state_that_starts_over_at_the_end_is_not_resumed_from() {
    #[reader]
    fn next(#[state] cursor: &mut Option<u32>) -> Option<u32> {
        *cursor = Some(cursor.unwrap_or(0) + 1).filter(|&number| number <= 3);
        *cursor
    }
    #[reader(paged)]
    fn pages(#[state] cursor: &mut Option<u32>) -> Vec<u32> {
        Vec::from_iter(next(cursor))
    }
    #[step]
    fn by_item() -> impl ChunkStep {
        read(next::with()).write(store::with())
    }
    #[step]
    fn by_page() -> impl ChunkStep {
        read(pages::with()).write(store::with())
    }
    fn crash_at_the_end<S: batch_core::Step>(step: Call<Counts>) {
        let (mut test, _) = failing_at(&[]);
        test.crash::<S>(Point::AfterCommit(1));
        assert_eq!(
            (test.run(step.clone()).status, stored(&test)),
            (Status::Crashed, vec![1, 2, 3])
        );
        test.run(step).completed();
        assert_eq!(stored(&test), [1, 2, 3]);
    }
    crash_at_the_end::<by_item>(by_item::with());
    crash_at_the_end::<by_page>(by_page::with());
}
