//! Workers that keep leaving, with a partition whose arguments are as large as they may be.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use batch_core::prelude::*;
use batch_temporal::Temporal;
use batch_tests::postgres::TestDatabase;

/// More than fit in the 50 MB that Temporal allows a history.
const HAND_BACKS: u32 = 55;
const ARGUMENT: usize = 1_000_000;

struct Worker {
    stop: Arc<AtomicBool>,
    is_last: bool,
}

/// Ends its worker, which hands it back. The last one stays, or nobody might end the workflow.
#[step]
fn measure(
    text: &str,
    #[resource] worker: &Worker,
    context: &Context<'_>,
) -> batch_core::Result<usize> {
    if !worker.is_last {
        worker.stop.store(true, SeqCst);
        context.sleep(Duration::MAX)?;
    }
    Ok(text.len())
}

#[job]
fn measure_all() -> JobResult<Vec<usize>> {
    let text = "x".repeat(ARGUMENT);
    partition([1], |_| measure(&text))
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_partition_with_large_arguments_can_be_handed_back_again_and_again() {
    let database = TestDatabase::create();
    let app = App::new().job::<measure_all>().repository(database.database());
    let mut temporal = Temporal::at(std::env::var("BATCH_TEST_TEMPORAL").unwrap());
    temporal.task_queue = format!("hand-backs-{}", fastrand::u64(..));
    let launcher = app.clone().dispatcher(temporal.dispatcher().unwrap());
    std::thread::spawn(move || {
        for number in 0..=HAND_BACKS {
            let stop = Arc::<AtomicBool>::default();
            let worker = Worker { stop: stop.clone(), is_last: number == HAND_BACKS };
            temporal.work(&app.clone().resource(worker), NonZeroUsize::MIN, stop).unwrap();
        }
    });
    let unused = Worker { stop: Arc::default(), is_last: false };
    assert_eq!(launcher.resource(unused).launch(measure_all::with()).unwrap().result, [ARGUMENT]);
}
