//! Finds the calls of an earlier body in the present one, although an edit has renumbered them.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::Range;

use similar::{Algorithm, DiffOp};

use super::records::Record;
use super::sites::{Order, Sites};
use crate::repository::StoredSite;

/// For each earlier site, the present one that is the same call.
///
/// If one of two calls that read alike is new, it matters from which end the bodies are compared.
/// Neither is then taken for the old one.
pub(super) fn align(earlier: &[StoredSite], present: &[StoredSite]) -> Vec<Option<usize>> {
    let reversed = |sites: &[StoredSite]| sites.iter().rev().cloned().collect::<Vec<_>>();
    let backwards = pair(&reversed(earlier), &reversed(present)).into_iter().rev();
    let backwards = backwards.map(|found| Some(present.len() - 1 - found?));
    let both = pair(earlier, present).into_iter().zip(backwards);
    both.map(|(forwards, backwards)| forwards.filter(|_| forwards == backwards)).collect()
}

fn pair(earlier: &[StoredSite], present: &[StoredSite]) -> Vec<Option<usize>> {
    let mut pairs = Pairs { earlier, present, found: vec![None; earlier.len()] };
    let all = (0..earlier.len(), 0..present.len());
    let mut gaps = pairs.pair_in_order(&all, |site| (&site.shape, site.text, site.context));
    // The branch or list around the call was edited.
    gaps = gaps.iter().flat_map(|gap| pairs.pair_in_order(gap, |s| (&s.shape, s.text))).collect();
    // The call was moved.
    pairs.pair_unique(|site| (&site.shape, site.text));
    // Its arguments were edited, in place or with the only call of that step.
    gaps.iter().for_each(|gap| pairs.pair_edited(gap));
    pairs.pair_unique(|site| &site.shape);
    pairs.found
}

/// Sites of the earlier and of the present body, between two calls that both have.
type Gap = (Range<usize>, Range<usize>);

struct Pairs<'a> {
    earlier: &'a [StoredSite],
    present: &'a [StoredSite],
    found: Vec<Option<usize>>,
}

impl<'a> Pairs<'a> {
    /// Pairs the longest sequence that both have, and returns the gaps in it.
    fn pair_in_order<K: Hash + Ord>(
        &mut self,
        gap: &Gap,
        key: fn(&'a StoredSite) -> K,
    ) -> Vec<Gap> {
        let earlier: Vec<_> = self.earlier.iter().map(key).collect();
        let present: Vec<_> = self.present.iter().map(key).collect();
        let (from, to) = gap.clone();
        let mut gaps = Vec::new();
        for change in similar::capture_diff(Algorithm::Myers, &earlier, from, &present, to) {
            let (from, to) = (change.old_range(), change.new_range());
            match change {
                DiffOp::Equal { .. } => from.zip(to).for_each(|(a, b)| self.found[a] = Some(b)),
                _ => gaps.push((from, to)),
            }
        }
        gaps
    }

    fn pair_unique<K: PartialEq>(&mut self, key: fn(&'a StoredSite) -> K) {
        for (index, site) in self.earlier.iter().enumerate() {
            let alike = |sites: &'a [StoredSite]| -> Vec<usize> {
                (0..sites.len()).filter(|other| key(&sites[*other]) == key(site)).collect()
            };
            if self.found[index].is_none()
                && let ([_], &[only]) = (&alike(self.earlier)[..], &alike(self.present)[..])
                && self.is_free(only)
            {
                self.found[index] = Some(only);
            }
        }
    }

    /// Pairs the calls of a step in turn, if the gap has as many of them as it had.
    fn pair_edited(&mut self, (from, to): &Gap) {
        for shape in self.earlier[from.clone()].iter().map(|site| &site.shape) {
            let is_open =
                |at: &usize| self.found[*at].is_none() && self.earlier[*at].shape == *shape;
            let earlier: Vec<_> = from.clone().filter(is_open).collect();
            let is_open = |at: &usize| self.is_free(*at) && self.present[*at].shape == *shape;
            let present: Vec<_> = to.clone().filter(is_open).collect();
            if earlier.len() == present.len() {
                earlier.into_iter().zip(present).for_each(|(a, b)| self.found[a] = Some(b));
            }
        }
    }

    fn is_free(&self, present: usize) -> bool {
        !self.found.contains(&Some(present))
    }
}

/// Release 0.1.0 stored no outline, so its steps are found by name. These are the ones whose name
/// may have passed to another call: they ran in an order that this body cannot give, or an equal
/// call after them is gone. `records` are in the order in which they first started.
pub(super) fn doubtful(records: &[Record], sites: &Sites) -> HashSet<usize> {
    let gone = records.iter().filter(|record| record.site.is_none() && record.is_accountable());
    let gone: HashSet<_> = gone.map(|record| (record.signature(), &record.call.rounds)).collect();
    let mut doubtful = HashSet::new();
    let mut last_in_round = HashMap::new();
    for (index, record) in records.iter().enumerate().filter(|(_, it)| it.is_accountable()) {
        let Some(site) = record.site else { continue };
        if gone.contains(&(record.signature(), &record.call.rounds)) {
            doubtful.insert(index);
        }
        // A target does not say which execution ran a step, and a handler precedes what then resumed.
        if record.is_forgotten && sites.all[site].failing {
            continue;
        }
        let round = (record.first_execution, &record.call.rounds);
        if let Some((before, its_site)) = last_in_round.insert(round, (index, site))
            && sites.compare(site, its_site) == (record.call.rounds.len(), Order::Earlier)
        {
            doubtful.extend([before, index]);
        }
    }
    doubtful
}
