//! Makes up for what a lost or restored repository no longer says of the steps in the targets.

use std::collections::HashMap;

use super::Accounts;
use super::records::Record;
use super::sites::Order;
use crate::repository::LedgerStep;

impl Accounts {
    /// Takes a failure as final if the job went on from it. Resuming the step would add its work to
    /// that of its fallback. `steps` are in the order in which they began.
    pub fn find_final_failures(&mut self, steps: &[LedgerStep]) {
        let order: HashMap<_, _> = steps.iter().map(|it| &*it.step).zip(0..).collect();
        // One that was started over is unfinished for that reason.
        for step in steps.iter().filter(|it| !it.is_complete && it.generation == 0) {
            let Some(index) = self.records.of_key(&step.step) else { continue };
            let record = &self.records.all[index];
            let began_later = |other: &Record| order.get(&*other.key) > order.get(&*record.key);
            if record.is_forgotten && !record.is_confirmed && self.ways_on(record).any(began_later)
            {
                self.records.take_as_final(index);
            }
        }
    }

    /// The records that come after this one in its round, on a route that can succeed.
    fn ways_on<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = &'a Record> {
        let sites = (0..self.sites.all.len()).filter(|site| !self.sites.all[*site].failing);
        let later = sites.filter_map(|site| {
            let (lists, order) = self.sites.compare(site, record.site?);
            (order == Order::Later).then(|| self.records.at(site, &record.call.rounds[..lists]))
        });
        later.flatten().map(|index| &self.records.all[index])
    }
}
