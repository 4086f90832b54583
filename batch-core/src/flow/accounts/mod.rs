//! Accounts for the work that earlier executions have committed, before any new work starts.
//!
//! A step is stored under the key of the call that first ran it. Edits and parameters change the keys
//! of calls, so a restart has to find out whose work each stored step is.
//!
//! | word | means | file |
//! | --- | --- | --- |
//! | site | a place in the present body that calls a step: `load#2` | `sites` |
//! | round | an element of a `for` or a `partition`: `a.csv` | `elements` |
//! | call | a site in one round of each list around it: `load#2[a.csv]` | `names` |
//! | signature | a step with its arguments. Calls with one signature do the same work | `names` |
//! | record | a stored step. Its key never changes, and it belongs to at most one call | `records` |
//! | lost | said of a record whose call the body will not come to | `route` |
//!
//! The rule: a lost record is refused if it is half done, or if a call that has done nothing yet
//! might do its work again. It is applied as early as the loss can be known:
//!
//! | when | entry | file |
//! | --- | --- | --- |
//! | before the body | [`Accounts::open`] gives each record its call | `load`; `edits` compares two bodies |
//! | a list begins | [`Accounts::check_list`] looks for rounds that are lost or renamed | `lists` |
//! | at each call | [`Accounts::check_retry`] refuses a second try at failed work | `retries` |
//! | at each step | [`Accounts::reach`] finds its record, and those that the route has passed by | `route` |
//! | a step starts | [`Accounts::start`] stores what was decided | |
//! | the body ends | [`Accounts::end`] refuses to leave a step half done | `route` |
//!
//! `refusal` has all the messages, and `forgotten` deals with steps that only their target knows.

mod edits;
mod elements;
mod forgotten;
mod lists;
mod load;
mod names;
mod records;
mod refusal;
mod retries;
mod route;
mod sites;

use std::collections::{BTreeMap, HashMap, HashSet};

use elements::NumberedRounds;
pub(super) use elements::Round;
pub(super) use names::Signature;
use names::{CallName, fixed_arguments};
use records::{CallState, Record, Records};
use retries::FailedCall;
use route::CurrentCall;
use sites::Sites;

use super::body::CallContext;
use super::{Attempt, JobRun, Unit};
use crate::model::{Arguments, Labels};
use crate::repository::{LedgerStep, Placement, Route, StepHistory};
use crate::{Error, Repository, Result};

pub(super) struct Accounts {
    sites: Sites,
    records: Records,
    numbered: NumberedRounds,
    accepts_changes: bool,
    /// The repository was lost or restored, and with it what had been carried over.
    has_forgotten: bool,
    /// The records that the operator lets go.
    may_leave: HashSet<usize>,
    /// The key under which each call so far is stored, by the call's own.
    reached: BTreeMap<String, String>,
    failed_calls: HashMap<Signature, Vec<FailedCall>>,
    /// The keys of the nested jobs from whose failure the job has gone on.
    final_failures: HashSet<String>,
    /// Stored only as a step starts, so that a refused restart changes nothing.
    unsaved: Route,
}

/// A call that has been given its record, or a key for a new one.
#[derive(Clone, Default)]
pub(super) struct ResolvedCall {
    pub key: String,
    pub arguments: Labels,
    /// The repository has forgotten the step, and the job seems to have gone on from its failure.
    pub seems_final: bool,
    site: usize,
    name: CallName,
}

impl Accounts {
    /// Also gives each of the `histories` the site that it has in the present body, if any.
    /// `in_targets` may have steps that a lost or restored repository knows nothing of.
    pub fn open(
        attempt: &Attempt,
        repository: &Repository,
        histories: &mut HashMap<String, StepHistory>,
        in_targets: &[LedgerStep],
        reruns: &HashSet<String>,
    ) -> Result<Self> {
        // Carrying a final failure over to its own call resumes it.
        for (key, _) in attempt.options.carried_over.iter().filter(|(old, new)| old == new) {
            if let Some(history) = histories.get_mut(key).filter(|history| history.settled) {
                (history.settled, history.half_done) = (false, history.has_committed);
            }
        }
        let mut known: Vec<_> = histories.values().collect();
        known.sort_by_key(|history| history.order);
        let known = known.into_iter().map(|it| Record::new(it, reruns.contains(&it.step)));
        let forgotten = in_targets.iter().filter(|it| !histories.contains_key(&it.step));
        let records = known.chain(forgotten.map(Record::forgotten)).collect();
        let mut accounts = Self::load(attempt, records, repository.route(&attempt.instance)?)?;
        accounts.find_final_failures(in_targets);
        for record in
            accounts.records.all.iter().filter(|record| record.was_moved || record.site.is_none())
        {
            if let Some(history) = histories.get_mut(&record.key) {
                history.site = record.site.map(|_| record.call.site.clone()).unwrap_or_default();
            }
        }
        Ok(accounts)
    }

    /// Finds the record of a call of a step or a pause, unless the call has to be refused.
    pub fn reach(
        &mut self,
        context: &CallContext,
        unit: Unit,
        arguments: &Arguments,
    ) -> Result<ResolvedCall> {
        let (name, arguments) = (CallName::parse(&context.key), fixed_arguments(unit, arguments));
        let site = self.sites.find(&name.site);
        let site = site.ok_or_else(|| Error::new("the job's graph lacks this call"))?;
        let here = CurrentCall { site, name: &name };
        let own = self.records.of_call(site, &name.rounds);
        let repeats = context.is_handler() || !matches!(unit, Unit::Step(step) if !step.rerun);
        match own.filter(|index| !self.records.all[*index].is_blank()) {
            _ if repeats => {}
            Some(index) => self.check_owner(index, &here, &arguments)?,
            None => {
                self.check_route(&here)?;
                self.check_new_call(&here, &arguments)?;
            }
        }
        let key = match self.records.of_call(site, &name.rounds) {
            Some(index) => {
                self.records.set_state(index, CallState::Reached);
                self.records.all[index].key.clone()
            }
            None => self.new_key(&context.key, &here),
        };
        self.reached.insert(context.key.clone(), key.clone());
        let seems_final = own.is_some_and(|index| self.records.all[index].seems_final);
        Ok(ResolvedCall { key, arguments, seems_final, site, name })
    }

    /// The last word before a step starts.
    pub fn start(&mut self, run: &JobRun, entry: &ResolvedCall) -> Result<()> {
        let here = CurrentCall { site: entry.site, name: &entry.name };
        // The refusal is about another step, so it does not get this one's name.
        self.check_route(&here).inspect_err(|refusal| drop(run.halt(refusal.clone())))?;
        self.save(run)
    }

    /// The last word before the job completes.
    pub fn end(&mut self, run: &JobRun) -> Result<()> {
        self.check_end()?;
        self.save(run)
    }

    /// Remembers a numbered element, so that a restart knows it under another number.
    pub fn note_round(&mut self, round: &Round) {
        let new = self.numbered.note(round);
        self.unsaved.numbered.extend(new);
    }

    /// Whether an earlier execution has started a step of the nested job with this key.
    pub fn has_started(&self, key: &str) -> bool {
        let name = CallName::parse(key);
        self.sites.within(&name.site).any(|it| self.records.at(it, &name.rounds).next().is_some())
    }

    /// Whether the job has gone on from the failure of this nested job before.
    pub fn is_final_failure(&self, key: &str) -> bool {
        self.final_failures.contains(key)
    }

    pub fn note_final_failure(&mut self, key: String) {
        self.unsaved.final_failures.insert(key);
    }

    /// The call's own key, unless another call's work is stored under that.
    fn new_key(&mut self, own: &str, here: &CurrentCall<'_>) -> String {
        let (mut key, mut number) = (own.to_owned(), 1);
        while let Some(index) = self.records.of_key(&key) {
            let record = &self.records.all[index];
            if record.site.is_none() && record.is_blank() {
                self.records.attach(index, here.site, here.name.clone());
                return key;
            }
            number += 1;
            key = format!("{own}~{number}");
        }
        if key != own {
            let (call, site) = (here.name.to_string(), Some(here.name.site.clone()));
            let placement = Placement { step: key.clone(), call, site, left_behind: false };
            self.unsaved.placements.insert(key.clone(), placement);
        }
        key
    }

    fn save(&mut self, run: &JobRun) -> Result<()> {
        let placements = self.records.take_unsaved().into_iter();
        self.unsaved.placements.extend(placements.map(|placed| (placed.step.clone(), placed)));
        if !self.unsaved.is_empty() {
            let Attempt { instance, execution, .. } = &run.attempt;
            run.repository.save_route(instance, *execution, &self.unsaved)?;
            self.unsaved = Route::default();
        }
        Ok(())
    }
}
