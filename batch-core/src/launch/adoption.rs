//! Takes up an instance that a target knows and the repository does not, since it was lost.

use super::App;
use crate::flow::Unit;
use crate::repository::{Identity, Instance};
use crate::{Action, Error, Repository, Result};

impl App {
    /// The id of such an instance. Under that id the steps find their checkpoints, their unfinished
    /// files and the keys of their items.
    pub(super) fn instance_to_adopt(
        &self,
        unit: Unit,
        identity: &Identity,
        resumed: Option<&Instance>,
        repository: &Repository,
    ) -> Result<Option<String>> {
        if matches!(unit, Unit::Job(job) if !job.restartable) {
            return Ok(None);
        }
        let own = resumed.map_or("", |instance| &instance.id);
        let mut found = Vec::new();
        let (default, stop) = (self.database_location()?, repository.database().stop());
        for ledger in unit.ledgers(&default, &self.setup.services, stop, &[]) {
            if let Some(work) = repository.unknown_work(&ledger, &identity.key, own)? {
                found.push((work, ledger));
            }
        }
        let latest = found.into_iter().max_by(|(a, _), (b, _)| a.created_at.cmp(&b.created_at));
        let Some((work, ledger)) = latest else { return Ok(None) };
        let database = ledger.database();
        if ledger.database_id != repository.ledger().database_id
            && ledger.is_locked(&identity.key)?
        {
            return Err(ledger.running_elsewhere(unit.name()));
        }
        if let Some(Instance { execution: Some(execution), .. }) = resumed
            && repository.ledger().has_work_of(own)?
        {
            let error = Error::changed(format!(
                "{database} holds work of this job from another repository, and execution {execution} \
                 has committed work of its own. Only one of them can go on"
            ));
            let purpose = "give up the second, whose rows stay, and resume the first";
            let actions = [Action::Abandon, Action::Run, Action::AcceptChanges];
            return Err(error.suggest(purpose, actions).in_execution(*execution));
        }
        tracing::info!("going on from the checkpoints in {database}");
        Ok(Some(work.instance))
    }
}
