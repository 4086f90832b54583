//! Readers that have nothing yet, and readers that acknowledge.

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::{Duration, Instant};

use batch_core::connectors::{Control, Counted, Grouped};
use batch_core::item::{Acknowledger, Effects, Fault, Reader, Source, Trail};
use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
use batch_core::{Error, Frame, Result};

use crate::support::*;

/// Delivers no more than `prefetch` messages that are not acknowledged, and forgets those that are.
#[derive(Default)]
struct State {
    messages: Vec<u32>,
    prefetch: usize,
    /// More may come, so the reader does not end.
    is_open: bool,
    /// The reader has nothing at every other call.
    stutters: bool,
    /// The reader waits in its call, rather than say that it has nothing.
    blocks: bool,
    acknowledges_all_it_has_read: bool,
    fails_to_acknowledge: Option<usize>,
    may_not_acknowledge: bool,
    calls: usize,
    delivered: usize,
    acknowledged: usize,
    /// Each acknowledgement, and the rows that were committed by then.
    log: Vec<(usize, usize)>,
}

#[derive(Clone)]
struct Broker(Arc<Mutex<State>>);

impl Broker {
    fn new(messages: impl IntoIterator<Item = u32>, prefetch: usize) -> Self {
        let state = State { messages: Vec::from_iter(messages), prefetch, ..State::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn wait_until(&self, holds: impl Fn(&State) -> bool) {
        let start = Instant::now();
        while !holds(&self.state()) {
            assert!(start.elapsed() < Duration::from_secs(60), "it never came to that");
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn test(&self) -> Test {
        world_and_test().1.resource(self.clone())
    }

    fn queue<const MODE: u8>(&self) -> Queue<MODE> {
        let source = Source { name: "queue".into(), unit: "offset", frame: Frame::lines() };
        Queue { broker: self.clone(), source: Arc::new(source), next: 0 }
    }
}

const AHEAD: u8 = 0;
const LOCKSTEP: u8 = 1;
const IN_TRANSACTION: u8 = 2;
/// It uses the transaction only in `committed`.
const PRUNING: u8 = 3;

/// The message 0 is a bad record.
struct Queue<const MODE: u8> {
    broker: Broker,
    source: Arc<Source>,
    next: usize,
}

impl<const MODE: u8> Reader for Queue<MODE> {
    type Item = u32;
    type Error = String;
    type Checkpoint = usize;

    const EFFECTS: Effects = match MODE {
        AHEAD => Effects::Pure,
        LOCKSTEP => Effects::Outside,
        _ => Effects::Transaction,
    };

    fn open(&mut self, from: Option<usize>, _: &Context<'_>) -> Result<()> {
        self.next = from.unwrap_or(0).max(self.broker.state().acknowledged);
        Ok(())
    }

    fn read(
        &mut self,
        trail: &mut Trail,
        context: &Context<'_>,
    ) -> Result<Option<u32>, Fault<String>> {
        if MODE == IN_TRANSACTION {
            context.transaction()?.execute("UPDATE ids SET id = id", ())?;
        }
        let is_held_back = |state: &State| self.next >= state.acknowledged + state.prefetch;
        if self.broker.state().blocks {
            self.broker.wait_until(|state| !is_held_back(state));
        }
        let mut state = self.broker.state();
        state.calls += 1;
        let Some(&message) = state.messages.get(self.next) else {
            return if state.is_open { Err(Fault::Pending) } else { Ok(None) };
        };
        if is_held_back(&state) || state.stutters && state.calls.is_multiple_of(2) {
            return Err(Fault::Pending);
        }
        trail.note(&self.source, self.next as u64, message.to_string().as_bytes());
        self.next += 1;
        state.delivered = self.next;
        if message == 0 { Err(Fault::Record("zero".into())) } else { Ok(Some(message)) }
    }

    fn checkpoint(&mut self) -> Result<usize> {
        Ok(self.next)
    }

    fn committed(&mut self, context: &Context<'_>) -> Result<()> {
        if MODE == PRUNING {
            context.transaction()?.execute("UPDATE ids SET id = id", ())?;
        }
        Ok(())
    }

    fn acknowledger(&mut self) -> Option<Acknowledger<usize>> {
        let broker = self.broker.clone();
        Some(Box::new(move |before, context| {
            let rows = context.database().connect()?.query::<u32>("SELECT id FROM ids", ())?.len();
            let mut state = broker.state();
            if state.may_not_acknowledge {
                return Err(Error::new("access denied"));
            }
            if state.fails_to_acknowledge.take_if(|at| *at == before).is_some() {
                return Err(Error::transient("the broker is away"));
            }
            state.acknowledged =
                if state.acknowledges_all_it_has_read { state.delivered } else { before };
            state.log.push((before, rows));
            Ok(())
        }))
    }
}

#[writer]
fn insert(ids: &[u32], transaction: &Transaction) -> Result<()> {
    ids.iter().try_for_each(|id| transaction.execute("INSERT INTO ids VALUES ($1)", id).map(drop))
}

#[processor(pure)]
fn same(id: u32) -> u32 {
    id
}

#[step(chunk = 4)]
fn drain_ahead(#[resource] broker: &Broker) -> impl ChunkStep {
    read(broker.queue::<AHEAD>()).write(insert::with())
}

#[step(chunk = 4)]
fn drain_sharing_commits(#[resource] broker: &Broker) -> impl ChunkStep {
    read(broker.queue::<AHEAD>()).process(same::with()).write(insert::with())
}

#[step(chunk = 4)]
fn drain_in_lockstep(#[resource] broker: &Broker) -> impl ChunkStep {
    read(broker.queue::<LOCKSTEP>()).write(insert::with())
}

#[step(chunk = 4)]
fn drain_in_transaction(#[resource] broker: &Broker) -> impl ChunkStep {
    read(broker.queue::<IN_TRANSACTION>()).skip(1, when!(_)).write(insert::with())
}

#[step(chunk = 4)]
fn drain_and_prune(#[resource] broker: &Broker) -> impl ChunkStep {
    read(broker.queue::<PRUNING>()).write(insert::with())
}

/// Every message is stored once, and was acknowledged in order and only once it was stored.
fn assert_drained(broker: &Broker, test: &Test) {
    let state = broker.state();
    assert_eq!(ids(test), state.messages);
    assert_eq!(state.acknowledged, state.messages.len());
    assert!(state.log.is_sorted(), "{:?}", state.log);
    assert!(state.log.iter().all(|(acknowledged, rows)| acknowledged == rows), "{:?}", state.log);
}

fn crash_everywhere<S: batch_core::Step>(call: fn() -> batch_core::Call<Counts>) {
    use Point::*;
    for prefetch in [3, 100] {
        for point in [Item, AfterWrite, BeforeCommit, AfterCommit, AfterPublish] {
            for number in 1.. {
                let broker = Broker::new(1..=9, prefetch);
                let mut test = broker.test();
                test.crash::<S>(point(number));
                let crashed = test.run(call()).status == Status::Crashed;
                assert!(broker.state().acknowledged <= ids(&test).len());
                if crashed {
                    assert_eq!(test.run(call()).completed().written, 9);
                }
                assert_drained(&broker, &test);
                if !crashed {
                    assert!(number > 1, "{:?} never came", point(number));
                    break;
                }
            }
        }
    }
}

#[test]
fn no_crash_loses_a_message_or_its_acknowledgement() {
    crash_everywhere::<drain_ahead>(drain_ahead::with);
    crash_everywhere::<drain_sharing_commits>(drain_sharing_commits::with);
    crash_everywhere::<drain_in_lockstep>(drain_in_lockstep::with);
}

#[test]
fn an_idle_step_commits_what_it_has_and_holds_no_lock_until_it_is_stopped() {
    for (call, repeats_commits) in [
        (drain_ahead::with(), false),
        (drain_sharing_commits::with(), false),
        (drain_in_lockstep::with(), false),
        (drain_in_transaction::with(), true),
        (drain_and_prune::with(), false),
    ] {
        let broker = Broker::new([1, 2], 100);
        broker.state().is_open = true;
        let test = broker.test();
        let database = test.database().clone();
        let app = App::new().repository(database.clone()).database(database);
        let running = app.resource(broker.clone()).start(call);
        broker.wait_until(|state| state.acknowledged == 2);
        test.execute("CREATE TABLE written_meanwhile (id BIGINT)");

        let (start, calls) = (Instant::now(), broker.state().calls);
        broker.wait_until(|state| state.calls >= calls + 8);
        assert!(start.elapsed() > Duration::from_millis(100), "it spins");
        assert!(repeats_commits || broker.state().log == [(2, 2)]);

        broker.state().messages.push(3);
        broker.wait_until(|state| state.acknowledged == 3);
        running.stop();
        assert_eq!(running.wait().unwrap_err().kind(), batch_core::ErrorKind::Stopped);
        assert_drained(&broker, &test);
    }
}

#[test]
fn a_reader_that_waits_in_its_call_still_gets_its_acknowledgements() {
    let broker = Broker::new(1..=20, 6);
    broker.state().blocks = true;
    let mut test = broker.test();
    test.run(drain_sharing_commits::with()).completed();
    assert_drained(&broker, &test);
}

#[test]
fn an_outage_while_acknowledging_is_waited_out() {
    let broker = Broker::new(1..=9, 100);
    broker.state().fails_to_acknowledge = Some(9);
    let mut test = broker.test();
    assert_eq!(test.run(drain_ahead::with()).completed().chunks, 3);
    assert_drained(&broker, &test);
}

#[test]
fn a_failed_acknowledgement_is_blamed_on_the_reader_and_made_up_for() {
    let broker = Broker::new(1..=9, 100);
    broker.state().may_not_acknowledge = true;
    let mut test = broker.test();
    let outcome = test.run(drain_ahead::with());
    assert!(outcome.failed().contains("reader `Queue`: acknowledging a commit: access denied"));
    broker.state().may_not_acknowledge = false;
    test.run(drain_ahead::with()).completed();
    assert_drained(&broker, &test);
}

#[test]
fn a_one_item_writer_is_followed_item_by_item() {
    #[writer]
    fn send(id: &u32, context: &Context<'_>) -> Result<()> {
        context.database().connect()?.execute("INSERT INTO ids VALUES ($1)", id).map(drop)
    }

    #[step]
    fn forward(#[resource] broker: &Broker) -> impl ChunkStep {
        read(broker.queue::<AHEAD>()).write(send::with())
    }

    let broker = Broker::new(1..=5, 2);
    let mut test = broker.test();
    test.run(forward::with()).completed();
    assert_drained(&broker, &test);
    assert_eq!(broker.state().log.len(), 5);
}

#[test]
fn a_group_is_whole_however_often_its_reader_pauses() {
    #[step]
    fn tens(#[resource] broker: &Broker) -> impl ChunkStep {
        let groups = broker.queue::<AHEAD>().group_by(|id| id / 10);
        read(groups).skip(1, when!(_)).write(JsonLinesWriter::to("unused"))
    }

    let messages = [11, 12, 13, 21, 0, 22, 31, 41, 42];
    let stuttering = |prefetch| {
        let broker = Broker::new(messages, prefetch);
        broker.state().stutters = true;
        broker
    };
    for commit in 1..=5 {
        let broker = stuttering(4);
        let mut test = broker.test();
        let groups = test.collect::<tens, Vec<u32>>();
        test.crash::<tens>(Point::AfterCommit(commit));
        assert_eq!(test.run(tens::with()).status, Status::Crashed);
        let skips = test.run(tens::with()).skips;
        assert_eq!(groups.items(), [vec![11, 12, 13], vec![31], vec![41, 42]]);
        assert_eq!((&*skips[0].place, &*skips[0].raw), ("queue, offset 3", &b"21\n0\n22"[..]));
        assert!(broker.state().log.iter().all(|(before, _)| [0, 3, 6, 7, 9].contains(before)));
        assert_eq!(broker.state().acknowledged, 9);
    }
    let broker = stuttering(100);
    broker.test().check_reader(|| broker.queue::<AHEAD>().group_by(|id| id / 10));
}

#[test]
fn headers_and_trailers_are_acknowledged_although_they_give_no_item() {
    #[step]
    fn counted(#[resource] broker: &Broker) -> impl ChunkStep {
        let details = broker.queue::<AHEAD>().control_count(|message| match message {
            100 => Control::Header,
            101.. => Control::Trailer(u64::from(message - 100)),
            id => Control::Detail(id),
        });
        read(details).write(insert::with())
    }

    let broker = Broker::new([100, 1, 2, 102, 100, 3, 101], 1);
    let mut test = broker.test();
    assert_eq!(test.run(counted::with()).completed().read, 3);
    assert_eq!((ids(&test), broker.state().acknowledged), (vec![1, 2, 3], 7));
}

#[test]
fn a_tasklet_waits_for_its_items_and_acknowledges_none() {
    let broker = Broker::new(1..=3, 100);
    broker.state().stutters = true;
    let read = |context: &Context<'_>| context.items(broker.queue::<AHEAD>())?.collect();
    let items: Result<Vec<u32>> = Test::new().with_context(read);
    assert_eq!((items.unwrap(), broker.state().acknowledged), (vec![1, 2, 3], 0));
}

#[test]
#[should_panic = "it has acknowledged more than that"]
fn a_reader_that_acknowledges_what_it_has_read_ahead_is_caught() {
    let broker = Broker::new(1..=4, 100);
    broker.state().acknowledges_all_it_has_read = true;
    broker.test().check_reader(|| broker.queue::<AHEAD>());
}

#[test]
fn a_function_says_that_it_has_nothing_yet_with_poll() {
    #[reader]
    fn singly(#[state] calls: &mut u32) -> Poll<Option<u32>> {
        *calls += 1;
        if calls.is_multiple_of(3) {
            Poll::Pending
        } else {
            Poll::Ready(Some(*calls).filter(|id| *id < 6))
        }
    }

    #[reader(paged, pure)]
    fn in_pages(#[state] calls: &mut u32) -> Result<Poll<Vec<u32>>, String> {
        *calls += 1;
        Ok(match *calls {
            1 | 4 => Poll::Ready(vec![*calls, *calls + 1]),
            2 | 3 => Poll::Pending,
            _ => Poll::Ready(Vec::new()),
        })
    }

    #[step]
    fn poll_singly() -> impl ChunkStep {
        read(singly::with()).write(insert::with())
    }

    #[step]
    fn poll_pages() -> impl ChunkStep {
        read(in_pages::with()).retry(2, when!(_)).write(insert::with())
    }

    for call in [poll_singly::with(), poll_pages::with()] {
        let (_, mut test) = world_and_test();
        let counts = test.run(call).completed();
        assert_eq!((ids(&test), counts.chunks, counts.retried), (vec![1, 2, 4, 5], 2, 0));
    }
    Test::new().check_reader(singly::with);
    Test::new().check_reader(in_pages::with);
    Test::new().check_reader(|| singly::with().group_by(|id| id / 2));
    Test::new().check_reader(|| in_pages::with().group_by(|id| id / 2));
}

#[test]
fn a_step_that_has_acknowledged_does_not_start_over_when_its_output_is_lost() {
    #[step(chunk = 4)]
    fn export(to: &Path, #[resource] broker: &Broker) -> impl ChunkStep {
        read(broker.queue::<AHEAD>()).write(JsonLinesWriter::to(to))
    }

    let broker = Broker::new(1..=9, 3);
    let mut test = broker.test();
    let output = test.path("out/ids.jsonl");
    test.crash::<export>(Point::AfterPublish(1));
    assert_eq!(test.run(export::with(&output)).status, Status::Crashed);
    assert_eq!(broker.state().acknowledged, 3);
    std::fs::remove_dir_all(test.path("out")).unwrap();
    assert!(test.run(export::with(&output)).failed().contains("ids.jsonl"));
    assert!(!output.exists());
}

#[test]
fn a_kept_stop_handle_ends_a_wait_once_the_writer_has_failed() {
    #[reader(pure)]
    fn one_and_no_more(context: &Context<'_>) -> impl Iterator<Item = Result<u32>> + use<> {
        let stop = context.stop();
        let wait = move || stop.sleep(Duration::from_secs(3600)).map(|()| 2);
        [Ok(1)].into_iter().chain(std::iter::once_with(wait))
    }

    #[step(chunk = 1)]
    fn into_nowhere() -> impl ChunkStep {
        read(one_and_no_more::with()).write(insert::with())
    }

    assert!(Test::new().run(into_nowhere::with()).failed().contains("no such table"));
}

#[test]
fn a_grouped_reader_cannot_take_records_off_a_table_ahead_of_their_commit() {
    #[reader]
    fn dequeue(#[state] _: &mut (), transaction: &Transaction) -> Result<Option<u32>> {
        transaction.query_optional(
            "DELETE FROM queue WHERE n = (SELECT min(n) FROM queue) RETURNING n",
            (),
        )
    }
    #[step(chunk = 1)]
    fn tens() -> impl ChunkStep {
        read(dequeue::with().group_by(|id| id / 10)).write(JsonLinesWriter::to("unused"))
    }
    let mut test = Test::new();
    test.execute("CREATE TABLE queue (n INTEGER); INSERT INTO queue VALUES (11), (12), (21), (22)");
    let groups = test.collect::<tens, Vec<u32>>();
    assert!(test.run(tens::with()).failed().contains("in a reader whose records are grouped"));
    assert!(groups.items().is_empty());
    assert_eq!(test.query::<u32>("SELECT n FROM queue"), [11, 12, 21, 22]);
}

#[test]
fn a_grouped_function_that_is_stuck_is_not_called_on_and_on() {
    #[reader]
    fn stuck(#[state] _: &mut u32, #[resource] broker: &Broker) -> Result<Option<u32>, String> {
        broker.state().calls += 1;
        Err("no answer".into())
    }

    #[step]
    fn tens() -> impl ChunkStep {
        read(stuck::with().group_by(|id| id / 10)).write(JsonLinesWriter::to("unused"))
    }

    let broker = Broker::new([], 1);
    let mut test = broker.test();
    test.collect::<tens, Vec<u32>>();
    assert!(test.run(tens::with()).failed().contains("no answer"));
    assert_eq!(broker.state().calls, 2);
}

/// Takes the rows of `inbox` off it, three at a time.
#[reader(paged)]
fn take(#[state] pages: &mut u32, transaction: &Transaction) -> Result<Vec<u32>> {
    *pages += 1;
    let first = "SELECT id FROM inbox ORDER BY id LIMIT 3";
    transaction.query(&format!("DELETE FROM inbox WHERE id IN ({first}) RETURNING id"), ())
}

fn with_inbox(rows: u32) -> Test {
    let test = Test::new();
    test.execute("CREATE TABLE inbox (id BIGINT); CREATE TABLE done (id BIGINT)");
    (1..=rows).for_each(|id| test.execute(&format!("INSERT INTO inbox VALUES ({id})")));
    test
}

#[test]
fn a_paged_reader_that_takes_rows_off_a_table_loses_none_in_a_crash() {
    #[step(chunk = 2)]
    fn shift() -> impl ChunkStep {
        read(take::with()).write(Table::new("done"))
    }

    for point in [Point::AfterCommit(1), Point::AfterCommit(2), Point::Item(3), Point::Item(5)] {
        let mut test = with_inbox(7);
        test.crash::<shift>(point);
        assert_eq!(test.run(shift::with()).status, Status::Crashed);
        assert_eq!(test.run(shift::with()).completed().written, 7, "{point:?}");
        assert_eq!(test.query::<u32>("SELECT id FROM done ORDER BY id"), [1, 2, 3, 4, 5, 6, 7]);
    }
}

#[test]
fn nor_with_a_page_that_is_too_large_to_hold() {
    #[reader(paged)]
    fn take_large(#[state] pages: &mut u32, context: &Context<'_>) -> Result<Vec<(u32, String)>> {
        let ids = take(pages, context.transaction()?)?;
        Ok(ids.into_iter().map(|id| (id, "x".repeat(4 << 20))).collect())
    }

    #[writer]
    fn store(item: &(u32, String), transaction: &Transaction) -> Result<()> {
        transaction.execute("INSERT INTO done VALUES ($1)", item.0).map(drop)
    }

    #[step(chunk = 1)]
    fn shift() -> impl ChunkStep {
        read(take_large::with()).write(store::with())
    }

    for point in [Point::AfterCommit(1), Point::Item(6)] {
        let mut test = with_inbox(6);
        test.crash::<shift>(point);
        assert_eq!(test.run(shift::with()).status, Status::Crashed);
        assert_eq!(test.query::<u32>("SELECT id FROM inbox ORDER BY id"), [4, 5, 6]);
        assert_eq!(test.run(shift::with()).completed().written, 6, "{point:?}");
        assert_eq!(test.query::<u32>("SELECT id FROM done ORDER BY id"), [1, 2, 3, 4, 5, 6]);
    }
}

#[test]
fn a_commit_within_such_a_page_is_refused_and_takes_no_row() {
    #[writer]
    fn send(_id: &u32) {}

    #[writer(idempotent)]
    fn put(_ids: &[u32]) {}

    #[step]
    fn one_by_one() -> impl ChunkStep {
        read(take::with()).write(send::with())
    }

    #[step(chunk = size)]
    fn in_chunks(size: usize) -> impl ChunkStep {
        read(take::with()).write(put::with())
    }

    let mut test = with_inbox(7);
    for step in [one_by_one::with(), in_chunks::with(2)] {
        assert!(test.run(step).failed().contains("Give one item a call"));
        assert_eq!(test.query::<u32>("SELECT count(*) FROM inbox"), [7]);
    }
    assert_eq!(test.run(in_chunks::with(6)).completed().written, 7);
}
