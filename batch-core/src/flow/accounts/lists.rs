//! Compares the list of a `for` or a `partition` with the rounds that have committed work.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Accounts;
use super::elements::{Round, counter_of, has_parts, simpler_names, with_other_numbers};
use super::names::{CallName, mentions, unrepeated};
use super::records::CallState;
use super::refusal::{self, Override};
use crate::Result;

/// How many earlier numbers are tried for a list of release 0.1.0. Past that, the operator is asked.
const MOST_GUESSES: usize = 2_000_000;

/// One run through a list.
struct List {
    sites: Vec<usize>,
    /// The rounds of the lists around it.
    outer: Vec<String>,
}

/// The records of a list, by the name of their round.
type ByRound = BTreeMap<String, Vec<usize>>;

/// Elements of the present list that might be a lost one under another name.
#[derive(Default)]
struct Suspects<'a> {
    /// Those that have committed nothing.
    idle: Vec<&'a Round>,
    /// Those of them that have never started. Nothing says whether the earlier list had them.
    new: Vec<&'a Round>,
}

impl Accounts {
    /// The list whose first call has this key, short of the list's own round.
    fn list_at(&self, first: &str) -> List {
        let CallName { site, rounds: outer } = CallName::parse(first);
        let first = self.sites.within(&site).next();
        let sites = first.map(|first| self.sites.in_list(first, outer.len()));
        List { sites: sites.unwrap_or_default(), outer }
    }

    /// The rounds that have work to account for, in the list at `first`.
    pub fn expected_rounds(&self, first: &str) -> HashSet<String> {
        let list = self.list_at(first);
        let expected = list.sites.iter().flat_map(|it| self.records.expected_at(*it, &list.outer));
        expected.map(|it| self.records.all[it].call.rounds[list.outer.len()].clone()).collect()
    }

    /// Accounts for the rounds that the list has lost. `rounds` is the whole list, or as much as
    /// holds all the expected rounds.
    pub fn check_list(&mut self, first: &str, rounds: &[Round]) -> Result<()> {
        let list = &self.list_at(first);
        let mut lost: BTreeSet<_> = self.expected_rounds(first).into_iter().collect();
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
        let (counter, mut suspects) = (counter_of(rounds), Suspects::default());
        let is_noted = lost.iter().all(|name| self.numbered.has(name));
        let mut guesses = if is_noted { 0 } else { MOST_GUESSES };
        let positions = rounds.len() + by_round.len();
        for round in rounds {
            let records = by_round.get(&round.name);
            if records.into_iter().flatten().any(|it| self.records.all[*it].has_committed) {
                continue;
            }
            if lost.is_empty() {
                break;
            }
            let noted = counter.into_iter().flat_map(|it| self.numbered.names_of(round, it));
            let guessed = with_other_numbers(round, counter, positions).take(guesses);
            let guessed = guessed.inspect(|_| guesses -= 1);
            let earlier = (noted.chain(simpler_names(round, counter)).chain(guessed))
                .find_map(|name| lost.take(&name));
            match earlier {
                Some(earlier) => self.rename_round(list, &by_round[&earlier], round)?,
                None => {
                    suspects.idle.push(round);
                    suspects.new.extend(records.is_none().then_some(round));
                }
            }
        }
        lost.iter().try_for_each(|name| self.lose_round(list, name, &by_round[name], &suspects))
    }

    fn rename_round(&mut self, list: &List, records: &[usize], round: &Round) -> Result<()> {
        for &index in records {
            let record = &self.records.all[index];
            let (Some(site), call) = (record.site, list.in_round(&record.call, &round.name)) else {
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
        Suspects { idle, new }: &Suspects<'_>,
    ) -> Result<()> {
        let is_about_element = |accounts: &Self, index: usize| {
            accounts.records.all[index].arguments.as_ref().is_some_and(|it| mentions(it, name))
        };
        // The round of `a.csv` is about that file, and can only be back as an element that is
        // new. That of a position, or of a value with several parts, may be any that is idle.
        let is_by_name = !has_parts(unrepeated(name))
            && idle
                .first()
                .is_none_or(|idle| !idle.element.is_array() && !idle.element.is_object())
            && records.iter().any(|index| is_about_element(self, *index));
        let (suspects, way) = match is_by_name {
            true if self.accepts_changes => (&[][..], Override::AcceptLeaves),
            true => (&new[..], Override::AcceptLeaves),
            false => (&idle[..], Override::Explicit),
        };
        for &index in records {
            let record = &self.records.all[index];
            if !record.is_accountable() {
                continue;
            }
            if let Some(suspect) = suspects.first().filter(|_| !record.may_repeat) {
                let call = list.in_round(&record.call, &suspect.name);
                // A guess must not become a command to paste.
                let heir = if suspects.len() == 1 { &suspect.name } else { "ELEMENT" };
                let heir = list.in_round(&record.call, heir);
                self.refuse_unless_left(index, refusal::lost_round(record, &call, &heir, way))?;
            }
            self.leave_half_done(index)?;
            let is_gone = is_by_name && !is_about_element(self, index);
            let state =
                if is_gone { CallState::Gone } else { CallState::Lost { heirs: Vec::new() } };
            self.records.set_state(index, state);
        }
        Ok(())
    }
}

impl List {
    /// The same call in another round of this list.
    fn in_round(&self, call: &CallName, round: &str) -> CallName {
        let mut call = call.clone();
        call.rounds[self.outer.len()] = round.to_owned();
        call
    }
}
