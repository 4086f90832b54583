//! Gives each stored step to a call of the present body, before the body runs.

use std::collections::HashMap;

use super::elements::NumberedRounds;
use super::names::CallName;
use super::records::{Record, Records};
use super::sites::Sites;
use super::{Accounts, edits};
use crate::flow::{Attempt, Unit};
use crate::repository::{Route, StoredSite};
use crate::{Action, Error, Result};

impl Accounts {
    /// `all` are in the order in which they first started.
    pub(super) fn load(attempt: &Attempt, mut all: Vec<Record>, route: Route) -> Result<Self> {
        let mut sites = Sites::of(attempt.unit, attempt.execution);
        let successors = route.outline.as_deref().map(|earlier| follow(earlier, &mut sites));
        let mut changed = Vec::new();
        for (index, record) in all.iter_mut().enumerate() {
            let placement = route.placements.get(&record.key).inspect(|it| record.follow(it));
            if placement.is_none_or(|placed| placed.site.is_some())
                && place(record, successors.as_ref(), &sites)
            {
                changed.push(index);
            }
        }
        let doubtful = successors.is_none().then(|| edits::doubtful(&all, &sites));
        let mut records = Records::new(all, sites.all.len());
        changed.into_iter().for_each(|index| records.mark_unsaved(index));
        doubtful.into_iter().flatten().for_each(|index| records.detach(index));

        let outline: Vec<_> = sites.all.iter().map(|site| site.stored.clone()).collect();
        let mut accounts = Self {
            unsaved: Route {
                outline: Some(outline).filter(|outline| route.outline.as_ref() != Some(outline)),
                ..Route::default()
            },
            final_failures: route.final_failures,
            numbered: NumberedRounds::new(route.numbered),
            accepts_changes: attempt.options.accepts_changes,
            has_forgotten: records.all.iter().any(|record| record.is_forgotten),
            may_leave: Default::default(),
            reached: Default::default(),
            failed_calls: Default::default(),
            sites,
            records,
        };
        accounts.carry_over(&attempt.options.carried_over)?;
        for name in &attempt.options.left_behind {
            let named = accounts.named(name)?;
            accounts.may_leave.extend(named.into_iter().map(|(index, _)| index));
        }
        Ok(accounts)
    }

    /// The records that an operator's word means, each with its name as `show` lists it.
    fn named(&self, name: &str) -> Result<Vec<(usize, CallName)>> {
        let outer = CallName::parse(name);
        let keys = self.records.all.iter().map(|record| CallName::parse(&record.key));
        let named: Vec<_> = keys.enumerate().filter(|(_, key)| key.is_within(&outer)).collect();
        match named.is_empty() {
            true => Err(Error::new(format!("no step `{name}` has run in this instance"))
                .suggest("list those that have", [Action::ListSteps])),
            false => Ok(named),
        }
    }

    /// All move at once, so that two can change places.
    fn carry_over(&mut self, requests: &[(String, String)]) -> Result<()> {
        let mut moves = Vec::new();
        for (old, new) in requests {
            let (from, to) = (CallName::parse(old), CallName::parse(new));
            for (index, key) in self.named(old)? {
                let record = &self.records.all[index];
                let stays = old == new && record.site.is_some();
                let call = if stays { record.call.clone() } else { key.moved(&from, &to) };
                moves.push((index, call));
            }
        }
        moves.iter().for_each(|(index, _)| self.records.detach(*index));
        for (index, call) in moves {
            let key = &self.records.all[index].key;
            let refuse = |why| Error::new(format!("`{key}` cannot be carried over: {why}"));
            let site = self.sites.find(&call.site).ok_or_else(|| {
                refuse(format!("the job has no step `{}`", call.site))
                    .suggest("see its steps in its graph", [Action::ShowGraph])
            })?;
            let depth = self.sites.all[site].depth();
            if depth != call.rounds.len() {
                let example = format!("{}{}", call.site, "[ELEMENT]".repeat(depth));
                return Err(refuse(format!("a call of that step is named like `{example}`")));
            }
            let former = self.records.of_call(site, &call.rounds).map(|it| &self.records.all[it]);
            if let Some(former) = former.filter(|former| former.has_committed) {
                return Err(refuse(format!("`{call}` has the work of `{}` already", former.key)));
            }
            self.records.attach(index, site, call);
        }
        Ok(())
    }
}

/// Each earlier site by its name, with the present site that it has become.
type Successors<'a> = HashMap<&'a str, (&'a StoredSite, Option<usize>)>;

fn follow<'a>(earlier: &'a [StoredSite], sites: &mut Sites) -> Successors<'a> {
    let present: Vec<_> = sites.all.iter().map(|site| site.stored.clone()).collect();
    let pairs = earlier.iter().zip(edits::align(earlier, &present));
    let successor = |(site, found): (&'a StoredSite, Option<usize>)| {
        if let Some(found) = found {
            sites.all[found].stored.since = site.since;
        }
        (&*site.site, (site, found))
    };
    pairs.map(successor).collect()
}

/// Finds the record's site, and says whether its placement has changed.
fn place(record: &mut Record, successors: Option<&Successors<'_>>, sites: &Sites) -> bool {
    let (earlier, found) = match successors {
        Some(successors) => successors.get(&*record.call.site).copied().unzip(),
        None => (None, Some(sites.find(&record.call.site))),
    };
    record.text = earlier.map(|earlier| earlier.text);
    record.site = found.flatten().filter(|it| sites.all[*it].depth() == record.call.rounds.len());
    let Some(site) = record.site.map(|site| &sites.all[site]) else {
        record.is_left_behind |= earlier.is_some_and(|it| it.reruns) && !record.is_half_done;
        return true;
    };
    record.may_repeat |= matches!(site.unit, Unit::Step(step) if step.rerun);
    let is_renumbered = record.call.site != site.name();
    record.call.site = site.name().to_owned();
    record.was_moved |= is_renumbered;
    is_renumbered
}
