//! Plans how a pipeline runs, from what its stages say of themselves.

use super::ahead::Ahead;
use super::balancer::Balancer;
use super::batch::BatchInfo;
use super::delivery::Delivery;
use super::position::Position;
use super::progress::Progress;
use super::source::ReadLimit;
use super::{Chain, DynReader, DynWriter, Session};
use crate::item::Effects;
use crate::item::recovery::Kind;
use crate::{Error, Result};

/// Bounds the list of sent items in the checkpoint of a one-item writer.
const LONGEST_ONE_BY_ONE_CHUNK: u32 = 1000;

/// Runs the pipeline from its checkpoint until its result is committed.
pub(crate) fn run_chunks<In: Send + 'static, Out: Send + 'static>(
    source: &mut dyn DynReader<In>,
    chain: &dyn Chain<In, Out = Out>,
    sink: &mut dyn DynWriter<Out>,
    chunk: usize,
    session: &mut Session,
) -> Result<()> {
    if chunk == 0 {
        return Err(Error::new("the chunk size is 0. Give 1 or more"));
    }
    let (mut stand_in_source, mut stand_in_sink) =
        (session.observer.hooks.source()?, session.observer.hooks.sink()?);
    let source = stand_in_source.as_deref_mut().map_or(source, |source| source);
    let sink = stand_in_sink.as_deref_mut().map_or(sink, |sink| sink);

    let (processors, writer) = (chain.traits(), sink.traits());
    let reads_ahead = source.effects() == Effects::Pure;
    let processes_ahead = reads_ahead && processors.effects == Effects::Pure;
    let upstream_writes = source.effects().max(processors.effects) == Effects::Transaction;
    // Without a `pure` processor, the user has not said that the writer may see uncommitted chunks.
    let shares = processes_ahead
        && writer.recovery == Kind::RollsBack
        && !writer.waits
        && (writer.transparent || processors.length > 0);
    let one_by_one = writer.recovery == Kind::OneByOne;
    let chunk = match u32::try_from(chunk).unwrap_or(u32::MAX) {
        // State and the transaction must commit with the very item that they belong to.
        _ if one_by_one && (upstream_writes || processors.has_state && writer.concurrency == 1) => {
            1
        }
        chunk if one_by_one => chunk.min(LONGEST_ONE_BY_ONE_CHUNK),
        chunk => chunk,
    };
    let read_limit = ReadLimit {
        chunk,
        chunks: 1,
        marks_each: one_by_one && !processors.has_state,
        recovery: writer.recovery,
    };
    let allowances =
        [source.allowances(), processors.allowances, writer.allowances.clone()].concat();
    let keeps_raw = one_by_one || !allowances.is_empty();

    let position = Position::of(session.checkpoint())?;
    if !position.offered.is_empty() {
        session.scope.keys.note_use();
    }
    let context = session.work().context;
    let mut acknowledge = None;
    if !position.finished {
        acknowledge = source.open(position.reader.as_ref(), &context)?;
        if session.checkpoint().has_committed() {
            chain.restore(&position.processors, &context)?;
        }
    }
    if let Err(error) = sink.open(position.writer.as_ref(), &context) {
        session.starts_over = session.scope.files.has_lost_output()
            && processes_ahead
            && writer.only_writes_files
            // What was acknowledged may be gone.
            && acknowledge.is_none()
            && session.scope.can_reopen_input();
        return Err(error);
    }
    if position.writer.is_some() {
        sink.publish()?;
    }

    // A shared commit that fails is replayed from the checkpoint.
    let shares = shares && session.scope.can_reopen_input();
    // Whole chunks must not wait in the reader's hands for input that is slow to come.
    let is_steady = !source.may_stall() && session.scope.can_reopen_input();
    let chunks = if is_steady && !one_by_one { u32::MAX } else { 1 };
    let save_states = || chain.save();
    let progress = Progress::new(session, position, &save_states, acknowledge)?;
    let mut delivery = Delivery {
        progress,
        sink,
        traits: writer,
        shares,
        upstream_writes,
        last_commit: Default::default(),
        early: Default::default(),
        held: Default::default(),
    };
    if delivery.progress.position.finished {
        // Only the result is left to commit.
    } else if processes_ahead {
        Ahead {
            read_limit: ReadLimit { chunks, ..read_limit },
            keeps_raw,
            balancer: Balancer::new(delivery.sink.preparer()),
        }
        .run(
            &mut |read_limit, info, work, spill| {
                chain.run(source.fill(read_limit, info, work), info, work, spill)
            },
            &|items, _, _, _| items,
            &mut delivery,
        )?;
    } else if reads_ahead {
        Ahead { read_limit, keeps_raw, balancer: Balancer::new(None) }.run(
            &mut |read_limit, info, work, _| source.fill(read_limit, info, work),
            &|items, info, work, spill| chain.run(items, info, work, spill),
            &mut delivery,
        )?;
    } else {
        in_lockstep(source, chain, &mut delivery, read_limit, BatchInfo::new(keeps_raw))?;
    }
    delivery.complete(&allowances)
}

/// Reads each chunk only once the one before it is committed.
fn in_lockstep<In, Out: Send + 'static>(
    source: &mut dyn DynReader<In>,
    chain: &dyn Chain<In, Out = Out>,
    delivery: &mut Delivery<'_, Out>,
    read_limit: ReadLimit,
    mut info: BatchInfo,
) -> Result<()> {
    info.first_record = delivery.progress.position.records;
    while !info.exhausted {
        info.reset(info.absolute(info.records));
        let batch = delivery.deliver(info, |info, work, spill| {
            chain.run(source.fill(read_limit, info, work), info, work, spill)
        })?;
        info = batch.recycle();
        if !info.boundaries.is_empty() && !delivery.progress.is_mid_chunk {
            source.committed(&delivery.progress.session.work().context)?;
            // What that wrote would hold its locks for as long as the reader has nothing.
            if info.is_idle && delivery.progress.session.transaction.is_open() {
                delivery.commit()?;
            }
        }
    }
    Ok(())
}
