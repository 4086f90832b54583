//! Runs one processor over a batch.

use std::sync::{Mutex, MutexGuard};

use super::batch::{BatchInfo, FatalError, Items, Reject, Spill};
use super::fan_out::{ItemTime, fan_out};
use super::output::{Outlet, OutputBuffer, gather};
use super::position::{States, lost, restore};
use super::size::{Estimate, PART, Sampler};
use super::work::{Work, end_turn};
use crate::Result;
use crate::error::catching;
use crate::item::{Context, Effects, Origin, Output, Processor};
use crate::model::{Snapshot, Stage, encode};
use crate::policy::{CallError, Policy};
use crate::threads::locked;

pub(crate) struct ProcessorStage<P: Processor<In>, In> {
    processor: P,
    pub policy: Policy<P::Error>,
    /// Present if the stage has a retry rule, since a call consumes its item.
    pub copy: Option<fn(&In) -> In>,
    state: Mutex<P::State>,
    item_time: ItemTime,
    estimate: Estimate,
    /// That of the thread which runs the chain.
    sampler: Mutex<Sampler>,
}

impl<P: Processor<In>, In: Send> ProcessorStage<P, In> {
    pub(super) const HAS_STATE: bool = size_of::<P::State>() > 0;
    pub(super) const EFFECTS: Effects = match P::EFFECTS {
        Effects::Pure if Self::HAS_STATE => Effects::Outside,
        effects => effects,
    };

    pub fn new(processor: P, name: String) -> Self {
        Self {
            processor,
            policy: Policy::new(name),
            copy: None,
            state: Mutex::default(),
            item_time: ItemTime::default(),
            estimate: Estimate::default(),
            sampler: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, P::State> {
        locked(&self.state)
    }

    fn blame(error: crate::Error) -> crate::Error {
        error.in_stage(Stage::Process, P::describe().name)
    }

    fn state_name(&self) -> String {
        format!("the state of `{}`", P::describe().name)
    }

    pub(super) fn restore(&self, states: &States, context: &Context<'_>) -> Result<()> {
        match states.get(&self.policy.name) {
            _ if !Self::HAS_STATE => {}
            None => lost(
                &format!("{} was not saved with the work done so far", self.state_name()),
                context,
            )?,
            saved => {
                *self.state() = restore(saved, &self.state_name(), context)?.unwrap_or_default()
            }
        }
        Ok(())
    }

    pub(super) fn save(&self, states: &mut States) -> Result<()> {
        if Self::HAS_STATE {
            let state = encode(&*self.state()).map_err(|error| error.context(self.state_name()))?;
            states.insert(self.policy.name.clone(), state);
        }
        Ok(())
    }

    pub(super) fn run(
        &self,
        items: Items<In>,
        info: &mut BatchInfo,
        work: &Work<'_>,
        spill: &mut Spill<'_, P::Out>,
    ) -> Items<P::Out> {
        let work =
            Work { context: Context { first_record: info.first_record, ..work.context }, ..*work };
        let (Context { scope, first_record, .. }, observer) = (work.context, work.observer);
        let aside = |piece, outlet: Outlet<'_, P::Out>| {
            let context = Context { first_record, ..scope.context(None) };
            self.process_all(piece, &mut P::State::default(), &Work { context, observer }, outlet)
        };
        let Some(first) = items.origins.first() else { return Items::default() };
        gather(info, spill, first.record, |pass| {
            let outlet = Outlet { pass, limit: PART, sampler: &mut locked(&self.sampler) };
            match self.policy.concurrency {
                Some(threads @ 2..) => fan_out(items, threads, 1, &aside, outlet),
                None if Self::EFFECTS == Effects::Pure => {
                    self.item_time.spread(items, &aside, outlet)
                }
                _ => self.process_all(items, &mut self.state(), &work, outlet),
            }
            .and_then(|()| end_turn(&work.context))
            .map_err(Self::blame)
        })
    }

    fn process_all(
        &self,
        items: Items<In>,
        state: &mut P::State,
        work: &Work<'_>,
        Outlet { pass, limit, sampler }: Outlet<'_, P::Out>,
    ) -> Result<()> {
        /// Spreads the parts of nested `flat` processors, so that they stay distinct.
        const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;
        let undoes =
            (Self::HAS_STATE || P::EFFECTS == Effects::Transaction) && self.policy.can_recover();
        let is_plain = !undoes && self.copy.is_none() && self.policy.rate.is_none();
        let mut made = Vec::with_capacity(items.values.len());
        let mut buffer =
            OutputBuffer::new(Outlet { pass, limit, sampler }, &self.estimate, items.values.len());
        let mut inputs = items.values.into_iter().zip(&items.origins);
        loop {
            let until_failure = || {
                let check_stop = work.context.scope.stop.checker();
                for (item, origin) in &mut inputs {
                    let (record, part) = (origin.record, origin.part.wrapping_mul(SPREAD));
                    buffer.next = Origin { record, part };
                    check_stop()?;
                    let context = Context { origins: std::slice::from_ref(origin), ..work.context };
                    if is_plain {
                        self.call(item, state, &mut made, &mut buffer, &context)?;
                    } else {
                        let (work, mut retries) = (Work { context, ..*work }, 0);
                        let called = self.call_with_care(
                            item,
                            state,
                            &mut made,
                            &mut buffer,
                            || retries += 1,
                            &work,
                        );
                        buffer.incidents.retried.extend(std::iter::repeat_n(record, retries));
                        called?;
                    }
                    buffer.end_call(&mut made, Origin { record, part }, P::size)?;
                }
                Ok(())
            };
            let Err(call_error) = catching(until_failure) else { break };
            buffer.discard_new(&mut made);
            let CallError { skip, error, .. } = work.screen(call_error);
            let (record, stage, error) = (buffer.next.record, Stage::Process, Self::blame(error));
            let Some(allowance) = skip else {
                buffer.incidents.fatal_error =
                    Some(FatalError { record, error, blames_record: true });
                break;
            };
            buffer.incidents.rejects.push(Reject { record, stage, allowance, error });
        }
        buffer.pass(&mut made)
    }

    #[inline(always)]
    fn call(
        &self,
        item: In,
        state: &mut P::State,
        made: &mut Vec<P::Out>,
        buffer: &mut OutputBuffer<'_, P::Out>,
        context: &Context<'_>,
    ) -> Result<(), CallError> {
        let mut settle = |made: &mut Vec<P::Out>| buffer.add(made, P::size);
        let mut output = Output::settled_by(made, &mut settle);
        self.processor.process(item, state, &mut output, context).map_err(|fault| {
            buffer.discard_new(made);
            self.policy.assess(fault)
        })
    }

    #[inline(never)]
    fn call_with_care(
        &self,
        item: In,
        state: &mut P::State,
        made: &mut Vec<P::Out>,
        buffer: &mut OutputBuffer<'_, P::Out>,
        count_retry: impl FnMut(),
        work: &Work<'_>,
    ) -> Result<(), CallError> {
        let saved = (Self::HAS_STATE && self.policy.can_recover())
            .then(|| Snapshot::of(state))
            .transpose()?;
        let mut original = Some(item);
        work.with_retries(Stage::Process, count_retry, || {
            let item = match self.copy {
                Some(copy) => original.as_ref().map(copy),
                None => original.take(),
            };
            let item = item.ok_or_else(|| {
                crate::Error::new("a processor was retried without a copy of its item")
            })?;
            self.policy.wait_for_turn(&work.context.scope.stop)?;
            let call = || self.call(item, state, made, buffer, &work.context);
            let called =
                if P::EFFECTS == Effects::Transaction { work.undoably(call) } else { call() };
            if let (Err(_), Some(saved)) = (&called, &saved) {
                *state = saved.restore()?;
            }
            called
        })
    }
}
