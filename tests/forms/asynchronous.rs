use std::time::Duration;

use super::*;

/// Needs tokio's timer and its worker threads.
async fn slowly(number: u32) -> u32 {
    tokio::time::sleep(Duration::from_millis(1)).await;
    tokio::spawn(async move { number }).await.unwrap()
}

#[reader]
async fn listed() -> Vec<u32> {
    (1..=slowly(10).await).collect()
}

#[processor]
async fn look_up(number: &u32, #[resource] service: &Service) -> Result<u32, Down> {
    service.call(slowly(*number).await)
}

#[writer]
async fn insert(numbers: &[u32], transaction: &Transaction) -> Result<()> {
    for &number in numbers {
        store(&slowly(number).await, transaction)?;
    }
    Ok(())
}

#[test]
fn an_iterator_a_concurrent_processor_and_a_writer_resume() {
    #[step(chunk = 4)]
    fn copy() -> impl ChunkStep {
        read(listed::with()).process(look_up::with()).concurrency(4).write(insert::with())
    }
    resumes(copy::with(), &[1, 2, 3, 4], 1..=10);
}

#[test]
fn readers_with_state_resume() {
    #[reader]
    async fn next(#[state] last: &mut u32) -> Option<u32> {
        *last = slowly(*last + 1).await;
        Some(*last).filter(|&number| number <= 10)
    }
    #[reader(paged)]
    async fn pages(#[state] last: &mut u32) -> Vec<u32> {
        let first = std::mem::replace(last, slowly(*last + 5).await.min(10)) + 1;
        (first..=*last).collect()
    }
    #[step(chunk = 4)]
    fn by_item() -> impl ChunkStep {
        read(next::with()).process(look_up::with()).write(store::with())
    }
    #[step(chunk = 4)]
    fn by_page() -> impl ChunkStep {
        read(pages::with()).process(look_up::with()).write(store::with())
    }
    resumes(by_item::with(), &[1, 2, 3, 4], 1..=10);
    resumes(by_page::with(), &[1, 2, 3, 4], 1..=10);
}

#[step]
async fn fetch(number: u32, #[resource] service: &Service) -> Result<u32, Down> {
    look_up(&number, service).await
}

#[test]
fn a_tasklet_resumes_when_launched_from_async_code() {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (mut test, _) = failing_at(&[7]);
        test.run(fetch::with(7)).failed();
        assert_eq!(test.run(fetch::with(7)).completed(), 7);
    });
}

/// The PostgreSQL client does this for every statement.
#[test]
fn an_async_function_may_call_a_client_that_blocks_on_its_own_runtime() {
    #[step]
    async fn nested() -> std::io::Result<u32> {
        let number = slowly(7).await;
        Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(async { number }))
    }
    assert_eq!(Test::new().run(nested::with()).completed(), 7);
}
