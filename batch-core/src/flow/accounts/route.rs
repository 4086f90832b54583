//! Notices the steps that the route has lost, and the calls that would do their work again.

use super::Accounts;
use super::names::{CallName, Signature, mentions, unrepeated};
use super::records::{CallState, Record};
use super::refusal::{self, Override};
use super::sites::{CallSite, Order};
use crate::flow::Unit;
use crate::model::{Labels, changed_argument};
use crate::{Error, Result};

/// A call that the body has come to.
pub(super) struct CurrentCall<'a> {
    pub site: usize,
    pub name: &'a CallName,
}

/// Why a call that is still to come might do the work of a lost step. The worst is last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Similarity {
    /// Another step, on the branch that was not taken.
    OtherBranch,
    /// Another step, added since the lost one was removed.
    Added,
    /// The same step: on the branch that was not taken, or added since the lost one was removed.
    SameStep,
    /// The same step, written the same way, on a route that could have had both.
    SameText,
}

impl Accounts {
    /// Refuses to start work here if the route from here has lost a step that matters.
    pub(super) fn check_route(&mut self, here: &CurrentCall<'_>) -> Result<()> {
        let mut lost = self.records.siteless();
        if self.sites.all[here.site].failing {
            // The job is about to fail, and its next run may still come to the others.
            lost.retain(|index| !self.stand_ins(&self.records.all[*index], here).is_empty());
        } else {
            for site in (0..self.sites.all.len()).filter(|it| self.records.expects_any_at(*it)) {
                let passed = self.passed_rounds(site, here);
                lost.extend(passed.into_iter().flat_map(|it| self.records.expected_at(site, it)));
            }
        }
        lost.sort_unstable();
        lost.into_iter().try_for_each(|index| self.lose(index, here))
    }

    /// The outer rounds within which the site can no longer run. An empty list stands for all.
    fn passed_rounds<'a>(&self, site: usize, here: &CurrentCall<'a>) -> Option<&'a [String]> {
        if !self.sites.is_reachable(site, here.site) {
            return Some(&[]);
        }
        let (lists, order) = self.sites.compare(site, here.site);
        matches!(order, Order::Earlier | Order::Instead).then(|| &here.name.rounds[..lists])
    }

    fn lose(&mut self, index: usize, here: &CurrentCall<'_>) -> Result<()> {
        let record = &self.records.all[index];
        let stand_ins = self.stand_ins(record, here);
        let is_heir = |(similarity, _): &&(Similarity, usize)| *similarity == Similarity::SameStep;
        let heirs: Vec<_> = stand_ins.iter().filter(is_heir).map(|(_, site)| *site).collect();
        let way = match stand_ins.iter().max() {
            None if !record.is_half_done => None,
            None | Some((Similarity::OtherBranch, _)) => Some(Override::AcceptLeaves),
            Some((Similarity::SameStep, _)) if self.is_sure_heir(record, &stand_ins) => {
                Some(Override::AcceptCarries)
            }
            Some(_) => Some(Override::Explicit),
        };
        if let Some(way) = way.filter(|way| *way == Override::Explicit || !self.accepts_changes) {
            let refusal = refusal::lost(record, &self.likeliest(record, &stand_ins), way);
            return self.refuse_unless_left(index, refusal);
        }
        self.records.set_state(index, CallState::Lost { heirs });
        Ok(())
    }

    /// The stand-ins to name in a message. There is one only if no other is as likely.
    fn likeliest(&self, record: &Record, stand_ins: &[(Similarity, usize)]) -> Vec<&CallSite> {
        let rank = |&(similarity, site): &(Similarity, usize)| {
            let is_same_text = Some(self.sites.all[site].stored.text) == record.text;
            let is_same_step = similarity == Similarity::SameStep;
            (similarity != Similarity::SameText, is_same_text, is_same_step && is_same_text)
        };
        let best = stand_ins.iter().map(rank).max();
        let likeliest = stand_ins.iter().filter(|stand_in| Some(rank(stand_in)) == best);
        likeliest.map(|(_, site)| &self.sites.all[*site]).collect()
    }

    /// Whether it is enough to wait for a call of the same step with the same arguments.
    fn is_sure_heir(&self, record: &Record, stand_ins: &[(Similarity, usize)]) -> bool {
        let may_be_renamed =
            stand_ins.iter().any(|(similarity, _)| *similarity == Similarity::Added);
        let is_unedited = |(similarity, site): &(Similarity, usize)| {
            *similarity == Similarity::SameStep
                && Some(self.sites.all[*site].stored.text) == record.text
        };
        record.arguments.is_some() && (!may_be_renamed || stand_ins.iter().any(is_unedited))
    }

    /// The sites that are still to come, have done nothing yet, and might do a lost step's work.
    fn stand_ins(&self, record: &Record, here: &CurrentCall<'_>) -> Vec<(Similarity, usize)> {
        let stand_in = |site| {
            let lists = record.site.map_or(0, |own| self.sites.compare(site, own).0);
            let rounds = &record.call.rounds[..lists];
            let is_passed = self.passed_rounds(site, here).is_some_and(|passed| {
                record.site.is_some() && rounds.starts_with(passed) || passed.is_empty()
            });
            // The work may have been carried over to one round, and the others have run since.
            let may_have_had_it =
                self.has_forgotten && record.site.is_none() && self.sites.all[site].depth() > 0;
            let is_open = !is_passed && (may_have_had_it || !self.records.has_begun(site, rounds));
            Some((is_open.then(|| self.similarity(record, site))??, site))
        };
        (0..self.sites.all.len()).filter_map(stand_in).collect()
    }

    fn similarity(&self, record: &Record, site: usize) -> Option<Similarity> {
        let other = &self.sites.all[site];
        if record.may_repeat || record.site == Some(site) || matches!(other.unit, Unit::Pause) {
            return None;
        }
        let is_in_its_place = match record.site {
            Some(own) => self.sites.are_alternatives(own, site),
            None => self.has_forgotten || self.is_newer(site, record),
        };
        match record.site {
            _ if other.unit.name() == record.step() && is_in_its_place => {
                Some(Similarity::SameStep)
            }
            _ if other.unit.name() == record.step() => {
                (record.text == Some(other.stored.text)).then_some(Similarity::SameText)
            }
            _ if !is_in_its_place => None,
            None => Some(Similarity::Added),
            // What leads to a failure does not stand in for what leads to success.
            Some(own) => {
                (!self.sites.all[own].failing && !other.failing).then_some(Similarity::OtherBranch)
            }
        }
    }

    /// Whether the site may have been added since the record's step last ran.
    fn is_newer(&self, site: usize, record: &Record) -> bool {
        let was_there = |it: usize| self.records.all[it].first_execution <= record.last_execution;
        self.sites.all[site].stored.since > record.last_execution
            && !self.records.at(site, &[]).any(was_there)
    }

    /// For a call that has done nothing yet: refuses to repeat a step that the body has not reached.
    /// If changes are accepted, the call takes over a lost step that it is the only heir of.
    pub(super) fn check_new_call(
        &mut self,
        here: &CurrentCall<'_>,
        arguments: &Labels,
    ) -> Result<()> {
        if let Some(index) = self.renamed_without_outline(here, arguments) {
            return Err(refusal::maybe_renamed(&self.records.all[index], here.name));
        }
        let equal = self.unreached_equals(here, arguments);
        let inherited: Vec<_> = equal.iter().filter(|it| self.is_only_heir(here, **it)).collect();
        if let ([only], true) = (&inherited[..], self.accepts_changes) {
            self.records.attach(**only, here.site, here.name.clone());
            return Ok(());
        }
        for index in equal {
            let record = &self.records.all[index];
            let Some(way) = self.way_past_equal(record, here, arguments) else { continue };
            if way == Override::Explicit || !self.accepts_changes {
                self.refuse_unless_left(index, refusal::repeated(record, here.name, way))?;
            }
        }
        Ok(())
    }

    /// If this call's step was renamed, the old name has passed to the next call of that step, and
    /// with no outline so has its record. Only the arguments give that away.
    fn renamed_without_outline(&self, here: &CurrentCall<'_>, arguments: &Labels) -> Option<usize> {
        let step = self.sites.all[here.site].unit.name();
        let mut expected = (0..self.sites.all.len()).filter(|it| self.records.expects_any_at(*it));
        expected.find_map(|site| {
            let (other, (lists, order)) =
                (&self.sites.all[site], self.sites.compare(site, here.site));
            if order != Order::Later || other.unit.name() == step || arguments.is_empty() {
                return None;
            }
            let signature = Signature::new(other.unit.name(), Some(arguments));
            self.records.equal_to(signature, Some(site), &here.name.rounds[..lists]).find(|index| {
                let record = &self.records.all[*index];
                let is_found_by_name =
                    other.stored.since > record.last_execution && !record.was_moved;
                is_found_by_name && self.is_newer(here.site, record)
            })
        })
    }

    /// The records that the body has not reached, and whose work this call would do again.
    ///
    /// A call that each round of a list makes is meant once for each, so other rounds do not count.
    fn unreached_equals(&self, here: &CurrentCall<'_>, arguments: &Labels) -> Vec<usize> {
        let step = self.sites.all[here.site].unit.name();
        let sites = self.sites.all.iter().enumerate().filter(|(_, it)| it.unit.name() == step);
        let places = sites.map(|(index, site)| {
            let lists = 0..self.sites.compare(index, here.site).0;
            let regular = lists.take_while(|depth| site.is_once_per_round(*depth)).count();
            (Some(index), &here.name.rounds[..regular])
        });
        let signatures = [Some(arguments), None].map(|it| Signature::new(step, it));
        let equal = |(site, rounds)| signatures.map(|it| self.records.equal_to(it, site, rounds));
        places.chain([(None, &[][..])]).flat_map(equal).flatten().collect()
    }

    fn is_only_heir(&self, here: &CurrentCall<'_>, index: usize) -> bool {
        let CallState::Lost { heirs } = &self.records.all[index].state else { return false };
        let text = |site: usize| self.sites.all[site].stored.text;
        !self.may_leave.contains(&index)
            && heirs.contains(&here.site)
            && !heirs.iter().any(|heir| *heir != here.site && text(*heir) == text(here.site))
    }

    /// `None` if the body makes both calls, and so means the work to be done twice.
    fn way_past_equal(
        &self,
        record: &Record,
        here: &CurrentCall<'_>,
        arguments: &Labels,
    ) -> Option<Override> {
        let (Some(own), CallState::Expected) = (record.site, &record.state) else {
            return Some(Override::Explicit);
        };
        let (site, new) = (&self.sites.all[own], &self.sites.all[here.site]);
        let (lists, order) = self.sites.compare(own, here.site);
        // Had its round left the list, it would have been found lost as the list began.
        match (0..lists).find(|depth| record.call.rounds[*depth] != here.name.rounds[*depth]) {
            Some(depth) if site.is_once_per_round(depth) => None,
            None if order == Order::Beside => None,
            None if self.is_newer(here.site, record) && site.is_on_every_route_of(new) => {
                Some(Override::AcceptLeaves)
            }
            // With arguments, the later call may turn out to have others by now.
            None if arguments.is_empty() && site.is_sure_to_follow(new) => None,
            _ => Some(Override::Explicit),
        }
    }

    /// For a call whose record has other arguments: refuses, whatever is accepted, if the record
    /// may well be another call's. Going on would pass this call over, and run that one twice.
    pub(super) fn check_owner(
        &self,
        index: usize,
        here: &CurrentCall<'_>,
        arguments: &Labels,
    ) -> Result<()> {
        let (record, site) = (&self.records.all[index], &self.sites.all[here.site]);
        let (Some(before), Unit::Step(step)) = (&record.arguments, site.unit) else {
            return Ok(());
        };
        if record.is_confirmed || record.may_repeat || !record.has_committed {
            return Ok(());
        }
        let Some(change) = changed_argument(before, arguments, step.tunables) else {
            return Ok(());
        };
        let is_position =
            |round: &&String| unrepeated(round).parse::<u64>().is_ok() && !mentions(before, round);
        if here.name.rounds.iter().any(|round| is_position(&round)) {
            return Err(refusal::shifted(record, &change, None));
        }
        let is_found_by_name_alone = site.stored.since > record.last_execution && !record.was_moved;
        let rival = self.sites.all.iter().enumerate().find(|(index, other)| {
            *index != here.site
                && other.stored.shape == site.stored.shape
                && other.stored.since > record.last_execution
                && (is_found_by_name_alone || other.stored.text == site.stored.text)
                && !self.records.has_begun(*index, &[])
        });
        if let Some((_, rival)) = rival {
            return Err(refusal::shifted(record, &change, Some(rival)));
        }
        let equal = self.unreached_equals(here, arguments).into_iter().find(|it| *it != index);
        equal.map_or(Ok(()), |it| Err(refusal::swapped(record, &change, &self.records.all[it])))
    }

    /// Refuses to complete while a step is half done.
    pub fn check_end(&mut self) -> Result<()> {
        for index in 0..self.records.all.len() {
            let record = &self.records.all[index];
            if record.state == CallState::Expected {
                self.leave_half_done(index)?;
            }
        }
        Ok(())
    }

    /// Refuses if a step that will not be reached is half done, unless the operator lets it go.
    pub fn leave_half_done(&mut self, index: usize) -> Result<()> {
        let record = &self.records.all[index];
        if !record.is_half_done || !record.is_accountable() || self.accepts_changes {
            return Ok(());
        }
        self.refuse_unless_left(index, refusal::lost(record, &[], Override::AcceptLeaves))
    }

    pub fn refuse_unless_left(&mut self, index: usize, refusal: Error) -> Result<()> {
        if self.leave_if_asked(index) { Ok(()) } else { Err(refusal) }
    }

    /// Of the steps that the operator lets go, only those that are in the way are left behind.
    pub fn leave_if_asked(&mut self, index: usize) -> bool {
        let is_asked = self.may_leave.contains(&index);
        if is_asked {
            self.records.leave_behind(index);
        }
        is_asked
    }
}
