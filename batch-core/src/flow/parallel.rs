//! `split` and `partition`.

use std::sync::Arc;

use serde_json::Value;

use super::accounts::Signature;
use super::body::{CallContext, CallResult};
use super::rounds::{Element, RoundNamer};
use super::{Call, Flow, JobResult, Unit};
use crate::item::Stored;
use crate::threads::{cores, in_parallel, locked};

/// The calls of a `split`: a tuple of two to eight.
#[diagnostic::on_unimplemented(message = "`split` takes a tuple of two to eight calls")]
pub trait Calls {
    /// The tuple of their results.
    type Output;

    #[doc(hidden)]
    fn run(self, flow: &Flow, sites: &[usize]) -> JobResult<Self::Output>;
}

macro_rules! calls {
    ($([$($output:ident $index:tt),*])*) => {$(
        impl<$($output: Stored),*> Calls for ($(Call<$output>,)*) {
            type Output = ($($output,)*);

            fn run(self, flow: &Flow, sites: &[usize]) -> JobResult<Self::Output> {
                let results = flow.side_by_side(&flow.context_at(sites[0]).key, vec![$((flow.context_at(sites[$index]), self.$index.erase())),*], sites.len())?;
                Ok(($(flow.context_at(sites[$index]).decode(&results[$index])?,)*))
            }
        }
    )*};
}

calls! {
    [A 0, B 1]
    [A 0, B 1, C 2]
    [A 0, B 1, C 2, D 3]
    [A 0, B 1, C 2, D 3, E 4]
    [A 0, B 1, C 2, D 3, E 4, F 5]
    [A 0, B 1, C 2, D 3, E 4, F 5, G 6]
    [A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7]
}

impl Flow {
    /// Runs the calls side by side. If one fails, the others still finish.
    pub fn split<C: Calls>(&self, sites: &[usize], calls: C) -> JobResult<C::Output> {
        calls.run(self, sites)
    }

    /// Runs one call for each element, on `threads` threads or one for each core.
    pub fn partition<X: Element, T: Stored>(
        &self,
        site: usize,
        list: impl IntoIterator<Item = X>,
        threads: Option<usize>,
        mut call: impl FnMut(&X) -> Call<T>,
    ) -> JobResult<Vec<T>> {
        let (run, whole) = (&self.context.run, self.context_at(site));
        let (mut names, mut rounds, mut parts) = (RoundNamer::default(), Vec::new(), Vec::new());
        for element in list {
            let round = names.next(&element, run).map_err(|error| run.halt(error))?;
            let key = format!("{}[{}]", whole.key, round.name);
            let context =
                CallContext { key, partition_of: Some(whole.key.clone()), ..whole.clone() };
            parts.push((context, call(&element).erase()));
            rounds.push(round);
        }
        run.accounts().check_list(&whole.key, &rounds).map_err(|error| run.halt(error))?;
        drop(rounds);
        let is_step = parts.first().is_some_and(|(_, call)| matches!(call.unit, Unit::Step(_)));
        let remote = run.setup.dispatcher.as_ref().filter(|_| is_step);
        let threads = threads.unwrap_or_else(|| remote.map_or_else(cores, |it| it.capacity()));
        self.side_by_side(&whole.key, parts, threads)?.iter().map(|it| whole.decode(it)).collect()
    }

    /// Fails with the first failure in the list, once every call has ended.
    fn side_by_side(
        &self,
        fork: &str,
        calls: Vec<(CallContext, Call<Value>)>,
        threads: usize,
    ) -> JobResult<Vec<CallResult>> {
        let threads = threads.min(calls.len());
        let signed = |(context, call): &(CallContext, Call<Value>)| {
            Some((context.key.clone(), Signature::of(call.unit, call.arguments.as_ref().ok()?)))
        };
        let members: Vec<_> = calls.iter().filter_map(signed).collect();
        let before = locked(&self.context.unsettled).clone();
        // Each call is a route of its own, so that it does not make a failure beside it final.
        let outcomes = in_parallel(calls.into_iter(), threads, |(context, call)| {
            let branch_path =
                context.branch_path.branch(&context.run.attempt.instance, fork, &context.key);
            let context =
                CallContext { unsettled: Arc::new(before.clone().into()), branch_path, ..context };
            (context.call(call), std::mem::take(&mut *locked(&context.unsettled)))
        });
        let mut unsettled = locked(&self.context.unsettled);
        unsettled.retain(|key| outcomes.iter().all(|(_, after)| after.contains(key)));
        let after = outcomes.iter().flat_map(|(_, after)| after);
        unsettled.extend(after.filter(|key| !before.contains(key)).cloned());
        let failed = outcomes.iter().filter(|(outcome, _)| outcome.is_err()).count();
        if failed > 0 {
            let causes = outcomes.iter().filter_map(|(it, _)| it.as_ref().err()?.step.clone());
            self.context.run.accounts().note_failed(
                &self.context.branch_path,
                members,
                causes.collect(),
            );
        }
        let mut all = outcomes.into_iter().map(|(outcome, _)| outcome).collect::<JobResult<_>>();
        if let (Err(first), 2..) = (&mut all, failed) {
            first.message += &format!(" ({} more failed beside it)", failed - 1);
        }
        all
    }
}
