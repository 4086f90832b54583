//! What earlier executions did, and which call of the present body each part belongs to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::names::{CallName, Signature, unrepeated};
use crate::Status;
use crate::model::Labels;
use crate::repository::{LedgerStep, Placement, StepHistory, step_name};

/// A step of an earlier execution.
#[derive(Default)]
pub(super) struct Record {
    /// The name under which it is stored, which never changes.
    pub key: String,
    /// The call that it belongs to, or last belonged to.
    pub call: CallName,
    /// The site of that call, if the body still has it.
    pub site: Option<usize>,
    /// A digest of the text of that call's arguments.
    pub text: Option<u64>,
    pub arguments: Option<Labels>,
    pub first_execution: u64,
    pub last_execution: u64,
    pub has_committed: bool,
    pub is_half_done: bool,
    /// Its call gives a result or a final failure, and does not run.
    pub has_answer: bool,
    /// It is meant to run more than once: a handler, a `rerun` step, or one that the operator has asked for again.
    pub may_repeat: bool,
    /// The operator has let it go, in an earlier execution or because this one had lost it.
    pub is_left_behind: bool,
    /// It was given to its call by the operator, or by a comparison of two bodies.
    pub was_moved: bool,
    /// In this execution, the operator has said that it belongs to its call.
    pub is_confirmed: bool,
    /// Only its target knows it.
    pub is_forgotten: bool,
    /// It is forgotten, and the job seems to have gone on from its failure.
    pub seems_final: bool,
    pub state: CallState,
}

/// What the present execution knows of a record's call.
#[derive(Default, PartialEq)]
pub(super) enum CallState {
    #[default]
    Expected,
    Reached,
    /// It will not come. If changes are accepted, an equal call at one of these sites takes its place.
    Lost {
        heirs: Vec<usize>,
    },
    /// Its round has left the list, and another round that makes the same call does not repeat it.
    Gone,
}

impl Record {
    pub fn new(history: &StepHistory, is_asked: bool) -> Self {
        Self {
            arguments: history.arguments.clone(),
            first_execution: history.first_execution,
            last_execution: history.execution,
            has_committed: history.has_committed,
            is_half_done: history.half_done,
            has_answer: history.settled || history.status == Status::Completed,
            may_repeat: history.handler || is_asked || history.rerun > history.generation,
            ..Self::under(&history.step)
        }
    }

    /// Of a step that only its target knows. It counts as older than every execution.
    pub fn forgotten(step: &LedgerStep) -> Self {
        Self {
            arguments: step.arguments.clone(),
            has_committed: step.has_committed,
            is_half_done: step.has_committed && !step.is_complete,
            has_answer: step.is_complete,
            is_forgotten: true,
            ..Self::under(&step.step)
        }
    }

    fn under(key: &str) -> Self {
        Self { key: key.to_owned(), call: CallName::parse(key), ..Self::default() }
    }

    pub fn follow(&mut self, placement: &Placement) {
        self.call = CallName::parse(&placement.call);
        (self.is_left_behind, self.was_moved) = (placement.left_behind, true);
    }

    /// The name of the step that it is a record of.
    pub fn step(&self) -> &str {
        unrepeated(step_name(&self.call.site))
    }

    pub fn signature(&self) -> Signature {
        Signature::new(self.step(), self.arguments.as_ref())
    }

    fn as_unreached(&self, index: usize) -> Unreached {
        let site = self.site.filter(|_| self.state == CallState::Expected);
        (self.signature(), site, self.call.rounds.clone(), index)
    }

    /// Whether a call that has this record is as good as new.
    pub fn is_blank(&self) -> bool {
        !self.has_committed && !self.has_answer
    }

    /// Whether its work must be neither repeated nor left half done.
    pub fn is_accountable(&self) -> bool {
        self.has_committed && !self.is_left_behind && (self.is_half_done || !self.may_repeat)
    }
}

/// A record's signature, the site at which it is still expected, its rounds and its index.
type Unreached = (Signature, Option<usize>, Vec<String>, usize);

/// The records, each by its index, and the ways to look one up.
pub(super) struct Records {
    pub all: Vec<Record>,
    /// For each site, its records by their rounds.
    by_call: Vec<BTreeMap<Vec<String>, usize>>,
    /// The same, for those that are accountable and still expected.
    expected: Vec<BTreeMap<Vec<String>, usize>>,
    /// Those that are accountable and have no site, until they are found lost.
    siteless: BTreeSet<usize>,
    /// Those that must not be repeated and that the body has not reached.
    unreached: BTreeSet<Unreached>,
    by_key: HashMap<String, usize>,
    /// Those whose placement is not stored yet.
    unsaved: HashSet<usize>,
}

impl Records {
    pub fn new(all: Vec<Record>, sites: usize) -> Self {
        let mut records = Self {
            by_key: all.iter().enumerate().map(|(index, it)| (it.key.clone(), index)).collect(),
            all,
            by_call: vec![BTreeMap::new(); sites],
            expected: vec![BTreeMap::new(); sites],
            siteless: BTreeSet::new(),
            unreached: BTreeSet::new(),
            unsaved: HashSet::new(),
        };
        (0..records.all.len()).for_each(|index| records.enter(index));
        records
    }

    fn enter(&mut self, index: usize) {
        let record = &self.all[index];
        let is_expected = record.is_accountable() && record.state == CallState::Expected;
        if let Some(site) = record.site {
            self.by_call[site].insert(record.call.rounds.clone(), index);
            if is_expected {
                self.expected[site].insert(record.call.rounds.clone(), index);
            }
        } else if is_expected {
            self.siteless.insert(index);
        }
        if record.is_accountable()
            && !record.may_repeat
            && matches!(record.state, CallState::Expected | CallState::Lost { .. })
        {
            self.unreached.insert(record.as_unreached(index));
        }
    }

    /// Changes a record, and keeps the look-ups true.
    fn change(&mut self, index: usize, change: impl FnOnce(&mut Record)) {
        let record = &mut self.all[index];
        if let Some(site) = record.site {
            self.by_call[site].remove(&record.call.rounds);
            self.expected[site].remove(&record.call.rounds);
        }
        self.siteless.remove(&index);
        self.unreached.remove(&record.as_unreached(index));
        change(record);
        self.enter(index);
    }

    pub fn set_state(&mut self, index: usize, state: CallState) {
        self.change(index, |record| record.state = state);
    }

    pub fn leave_behind(&mut self, index: usize) {
        self.change(index, |record| record.is_left_behind = true);
        self.mark_unsaved(index);
    }

    pub fn take_as_final(&mut self, index: usize) {
        self.change(index, |it| {
            (it.seems_final, it.has_answer, it.is_half_done) = (true, true, false)
        });
    }

    pub fn detach(&mut self, index: usize) {
        self.change(index, |record| record.site = None);
        self.mark_unsaved(index);
    }

    /// Gives the record to a call, in place of any that the call has.
    pub fn attach(&mut self, index: usize, site: usize, call: CallName) {
        if let Some(former) = self.of_call(site, &call.rounds) {
            self.detach(former);
        }
        self.change(index, |record| {
            (record.site, record.call, record.state) = (Some(site), call, CallState::Expected);
            (record.was_moved, record.is_confirmed) = (true, true);
        });
        self.mark_unsaved(index);
    }

    pub fn mark_unsaved(&mut self, index: usize) {
        self.unsaved.insert(index);
    }

    pub fn take_unsaved(&mut self) -> Vec<Placement> {
        let placement = |record: &Record| Placement {
            step: record.key.clone(),
            call: record.call.to_string(),
            site: record.site.map(|_| record.call.site.clone()),
            left_behind: record.is_left_behind,
        };
        self.unsaved.drain().map(|index| placement(&self.all[index])).collect()
    }

    pub fn of_key(&self, key: &str) -> Option<usize> {
        self.by_key.get(key).copied()
    }

    pub fn of_call(&self, site: usize, rounds: &[String]) -> Option<usize> {
        self.by_call[site].get(rounds).copied()
    }

    /// The records of a site within these outer rounds.
    pub fn at<'a>(&'a self, site: usize, rounds: &'a [String]) -> impl Iterator<Item = usize> {
        within(&self.by_call[site], rounds)
    }

    /// Whether the site has done anything within these outer rounds.
    pub fn has_begun(&self, site: usize, rounds: &[String]) -> bool {
        self.at(site, rounds).any(|index| !self.all[index].is_blank())
    }

    pub fn expects_any_at(&self, site: usize) -> bool {
        !self.expected[site].is_empty()
    }

    pub fn expected_at(&self, site: usize, rounds: &[String]) -> Vec<usize> {
        within(&self.expected[site], rounds).collect()
    }

    pub fn siteless(&self) -> Vec<usize> {
        self.siteless.iter().copied().collect()
    }

    /// The unreached records with this signature that are expected at a site, within these outer
    /// rounds. Without a site, those that are lost.
    pub fn equal_to<'a>(
        &'a self,
        signature: Signature,
        site: Option<usize>,
        outer: &'a [String],
    ) -> impl Iterator<Item = usize> {
        let from = self.unreached.range((signature, site, outer.to_vec(), 0)..);
        from.take_while(move |it| (it.0, it.1) == (signature, site) && it.2.starts_with(outer))
            .map(|(.., index)| *index)
    }
}

fn within<'a>(
    records: &'a BTreeMap<Vec<String>, usize>,
    outer: &'a [String],
) -> impl Iterator<Item = usize> {
    let from = records.range(outer.to_vec()..);
    from.take_while(|(rounds, _)| rounds.starts_with(outer)).map(|(_, index)| *index)
}
