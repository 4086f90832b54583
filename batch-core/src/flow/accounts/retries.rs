//! Keeps a second try at a call that has failed from doing the committed part again.

use std::sync::Arc;

use super::names::{CallName, Signature, is_within};
use super::{Accounts, refusal};
use crate::Result;
use crate::flow::body::CallContext;
use crate::model::BranchPath;
use crate::repository::Checkpoint;

/// A call that has failed in this execution, alone or with its `split` or `partition`.
pub(super) struct FailedCall {
    key: String,
    branch_path: BranchPath,
    /// The steps whose failure that was.
    causes: Arc<[String]>,
}

impl Accounts {
    /// Notes calls that have failed together, each by its key.
    pub fn note_failed(
        &mut self,
        branch_path: &BranchPath,
        calls: impl IntoIterator<Item = (String, Signature)>,
        causes: Arc<[String]>,
    ) {
        for (key, signature) in calls {
            let failed =
                FailedCall { key, branch_path: branch_path.clone(), causes: causes.clone() };
            self.failed_calls.entry(signature).or_default().push(failed);
        }
    }

    /// Refuses a call that equals one that failed after it had written.
    ///
    /// It cannot simply go on from there: a step in between may have undone the first one's work.
    pub fn check_retry(&mut self, context: &CallContext, signature: Signature) -> Result<()> {
        if !self.failed_calls.contains_key(&signature) {
            return Ok(());
        }
        let name = CallName::parse(&context.key);
        if self.sites.within(&name.site).any(|site| self.records.has_begun(site, &name.rounds)) {
            return Ok(());
        }
        let run = &context.run;
        let all = self.failed_calls.entry(signature).or_default();
        let is_on_route =
            |failed: &mut FailedCall| !context.branch_path.is_beside(failed.branch_path.as_str());
        for failed in all.extract_if(.., is_on_route).collect::<Vec<_>>() {
            let from = self.reached.range(failed.key.clone()..);
            let within = from.take_while(|(key, _)| key.starts_with(&failed.key));
            let within = within.filter(|(key, _)| is_within(key, &failed.key));
            for step in within.map(|(_, step)| step.clone()).collect::<Vec<_>>() {
                let known = run.repository.ledger().checkpoint(&run.address(&step, &step))?;
                let is_half_done = |it: &Checkpoint| it.state.is_some() && it.result.is_none();
                if !known.is_some_and(|known| known.counts.written > 0 || is_half_done(&known)) {
                    continue;
                }
                if self.records.of_key(&step).is_some_and(|index| {
                    self.records.all[index].is_left_behind || self.leave_if_asked(index)
                }) {
                    continue;
                }
                let mut settled = Vec::new();
                for cause in failed.causes.iter() {
                    if run.repository.is_settled(&run.attempt.instance, cause)? {
                        settled.push(&**cause);
                    }
                }
                return Err(refusal::retried(&step, &settled));
            }
        }
        Ok(())
    }
}
