//! Compares the list of a `for` or a `partition` with the rounds that have committed work.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::Books;
use super::elements::{counter_of, earlier_names, has_parts};
use super::names::{CallName, element_of, mentions};
use super::records::Progress;
use super::refusal::{self, Way};
use crate::Result;

/// How many earlier names are tried for one list. Past that, the operator is asked.
const MOST_GUESSES: usize = 2_000_000;

/// An element of a list.
pub(in crate::flow) struct Round {
    /// Its label, with `~2` after it if it is the second that is equal.
    pub name: String,
    pub element: Value,
}

/// One run through a list.
pub(super) struct List {
    sites: Vec<usize>,
    /// The rounds of the lists around it.
    outer: Vec<String>,
}

/// The records of a list, by the name of their round.
type ByRound = BTreeMap<String, Vec<usize>>;

/// Elements of the present list that might be a lost one under another name.
#[derive(Clone, Copy)]
struct Suspects<'a> {
    /// The first that has committed nothing.
    idle: Option<&'a Round>,
    /// The first of those that the earlier list is not likely to have had.
    added: Option<&'a Round>,
}

impl Books {
    /// The list whose first call has this key, short of the list's own round.
    pub fn list_at(&self, first: &str) -> List {
        let CallName { site, rounds: outer } = CallName::parse(first);
        let first = self.sites.within(&site).next();
        let sites = first.map(|first| self.sites.in_list(first, outer.len()));
        List { sites: sites.unwrap_or_default(), outer }
    }

    /// The rounds that have work to account for.
    pub fn expected_rounds(&self, list: &List) -> HashSet<String> {
        let expected = list.sites.iter().flat_map(|it| self.records.expected_at(*it, &list.outer));
        expected.map(|it| self.records.all[it].call.rounds[list.outer.len()].clone()).collect()
    }

    /// Accounts for the rounds that the list has lost.
    pub fn check_list(&mut self, list: &List, rounds: &[Round]) -> Result<()> {
        let mut lost: BTreeSet<_> = self.expected_rounds(list).into_iter().collect();
        for round in rounds {
            lost.remove(&round.name);
        }
        if lost.is_empty() {
            return Ok(());
        }
        let mut by_round = ByRound::new();
        for index in list.sites.iter().flat_map(|site| self.records.at(*site, &list.outer)) {
            let round = &self.records.all[index].call.rounds[list.outer.len()];
            by_round.entry(round.clone()).or_default().push(index);
        }
        let rest = self.start_of_rest(rounds, &by_round);
        let (counter, mut guesses) = (counter_of(rounds), MOST_GUESSES);
        let positions = rounds.len() + by_round.len();
        let mut suspects = Suspects { idle: None, added: None };
        for (position, round) in rounds.iter().enumerate() {
            let records = by_round.get(&round.name);
            if records.into_iter().flatten().any(|it| self.records.all[*it].has_committed) {
                continue;
            }
            let names = earlier_names(&round.element, counter, position, positions);
            let names = names.take(if lost.is_empty() { 0 } else { guesses });
            if let Some(earlier) = names.inspect(|_| guesses -= 1).find_map(|it| lost.take(&it)) {
                self.rename_round(list, &by_round[&earlier], round)?;
                continue;
            }
            suspects.idle.get_or_insert(round);
            if records.is_none() && position < rest {
                suspects.added.get_or_insert(round);
            }
        }
        lost.iter().try_for_each(|name| self.lose_round(list, name, &by_round[name], suspects))
    }

    /// Where the elements begin that the earlier execution had yet to come to. There are none,
    /// unless the round in which it broke off is still in the list.
    fn start_of_rest(&self, rounds: &[Round], by_round: &ByRound) -> usize {
        let mut records = rounds.iter().filter_map(|round| by_round.get(&round.name)).flatten();
        let broke_off = records.any(|index| !self.records.all[*index].has_answer);
        let last_started = rounds.iter().rposition(|round| by_round.contains_key(&round.name));
        last_started.filter(|_| broke_off).map_or(rounds.len(), |last| last + 1)
    }

    fn rename_round(&mut self, list: &List, records: &[usize], round: &Round) -> Result<()> {
        for &index in records {
            let record = &self.records.all[index];
            let (Some(site), call) = (record.site, list.in_round(&record.call, round)) else {
                continue;
            };
            if self.accepts_changes && !self.may_leave.contains(&index) {
                self.records.attach(index, site, call);
            } else if record.is_accountable() {
                self.refuse_unless_left(index, refusal::renamed_round(record, &call))?;
            }
        }
        Ok(())
    }

    fn lose_round(
        &mut self,
        list: &List,
        name: &str,
        records: &[usize],
        Suspects { idle, added }: Suspects<'_>,
    ) -> Result<()> {
        let is_about_element = |books: &Self, index: usize| {
            books.records.all[index].arguments.as_ref().is_some_and(|it| mentions(it, name))
        };
        // The round of `a.csv` is about that file, and can only be back as an element that was
        // added. That of a position, or of a value with several parts, may be any that is idle.
        let is_by_name = !has_parts(element_of(name))
            && idle.is_none_or(|idle| !idle.element.is_array() && !idle.element.is_object())
            && records.iter().any(|index| is_about_element(self, *index));
        let (suspect, way) = match is_by_name {
            true => (added.filter(|_| !self.accepts_changes), Way::AcceptLeaves),
            false => (idle, Way::Explicit),
        };
        for &index in records {
            let record = &self.records.all[index];
            if !record.is_accountable() {
                continue;
            }
            if let Some(suspect) = suspect.filter(|_| !record.may_repeat) {
                let call = list.in_round(&record.call, suspect);
                self.refuse_unless_left(index, refusal::lost_round(record, &call, way))?;
            }
            self.leave_half_done(index)?;
            let is_gone = is_by_name && !is_about_element(self, index);
            let progress =
                if is_gone { Progress::Gone } else { Progress::Lost { heirs: Vec::new() } };
            self.records.set_progress(index, progress);
        }
        Ok(())
    }
}

impl List {
    /// The same call in another round of this list.
    fn in_round(&self, call: &CallName, round: &Round) -> CallName {
        let mut call = call.clone();
        call.rounds[self.outer.len()].clone_from(&round.name);
        call
    }
}
