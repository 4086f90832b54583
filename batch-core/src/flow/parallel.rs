//! `split` and `partition`.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::body::{Element, Place};
use super::{Call, Failure, Flow, JobResult, Rounds, Unit};
use crate::Result;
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
                let results = flow.side_by_side(&flow.place_of(sites[0]).key, vec![$((flow.place_of(sites[$index]), self.$index.erase())),*], sites.len())?;
                Ok(($(flow.place_of(sites[$index]).decode(&results[$index])?,)*))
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
        let whole = self.place_of(site);
        let rounds = Rounds::default();
        let part = |element: X| {
            let key = format!("{}{}", whole.key, rounds.suffix(&element)?);
            Ok((
                Place { key, partition_of: Some(whole.key.clone()), ..whole.clone() },
                call(&element).erase(),
            ))
        };
        let parts = list
            .into_iter()
            .map(part)
            .collect::<Result<_>>()
            .map_err(|error| whole.run.halt(error))?;
        self.run_partitions(&whole, parts, threads)?
            .iter()
            .map(|result| whole.decode(result))
            .collect()
    }

    fn run_partitions(
        &self,
        whole: &Place,
        parts: Vec<(Place, Call<Value>)>,
        threads: Option<usize>,
    ) -> JobResult<Vec<Value>> {
        let planned: HashSet<_> =
            parts.iter().map(|(place, _)| &place.key[whole.key.len()..]).collect();
        let is_dropped = |key: &str, _: &str| {
            let suffix = key.strip_prefix(&whole.key).filter(|rest| rest.starts_with('['));
            suffix
                .and_then(|rest| rest.split_inclusive(']').next())
                .is_some_and(|suffix| !planned.contains(suffix))
        };
        whole.run.refuse_to_leave(is_dropped).map_err(|error| whole.run.halt(error))?;
        let is_step = parts.first().is_some_and(|(_, call)| matches!(call.unit, Unit::Step(_)));
        let remote = whole.run.setup.dispatcher.as_ref().filter(|_| is_step);
        let threads = threads
            .unwrap_or_else(|| remote.map_or_else(cores, |dispatcher| dispatcher.capacity()));
        self.side_by_side(&whole.key, parts, threads)
    }

    /// Fails with the first failure in the list, once every call has ended.
    fn side_by_side(
        &self,
        fork: &str,
        calls: Vec<(Place, Call<Value>)>,
        threads: usize,
    ) -> JobResult<Vec<Value>> {
        let threads = threads.min(calls.len());
        let before = locked(&self.place.unsettled).clone();
        // Each call is a route of its own, so that it does not make a failure beside it final.
        let outcomes = in_parallel(calls.into_iter(), threads, |(place, call)| {
            let lane = place.lane.branch(&place.run.attempt.instance, fork, &place.key);
            let place = Place { unsettled: Arc::new(before.clone().into()), lane, ..place };
            (place.call(call), std::mem::take(&mut *locked(&place.unsettled)))
        });
        let mut unsettled = locked(&self.place.unsettled);
        unsettled.retain(|key| outcomes.iter().all(|(_, after)| after.contains(key)));
        unsettled.extend(
            outcomes
                .iter()
                .flat_map(|(_, after)| after)
                .filter(|key| !before.contains(key))
                .cloned(),
        );
        let failed = outcomes.iter().filter(|(outcome, _)| outcome.is_err()).count();
        outcomes.into_iter().map(|(outcome, _)| outcome).collect::<JobResult<_>>().map_err(
            |first| match failed {
                1 => first,
                _ => Failure {
                    message: format!("{} ({} more failed beside it)", first.message, failed - 1),
                    ..first
                },
            },
        )
    }
}
