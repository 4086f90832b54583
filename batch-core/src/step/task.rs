//! One step of one instance, run from its checkpoint to its end through any outage.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::StepDefinition;
use crate::database::{Database, Transaction};
use crate::error::catching;
use crate::executor::{Observer, Session, StepRun, TestHooks};
use crate::item::{BranchPath, Scope, Services};
use crate::listener::Listeners;
use crate::model::{Arguments, Stop, changed_argument, labels};
use crate::policy::Outage;
use crate::repository::{Checkpoint, Claim, Owner, StepAddress};
use crate::{Action, Error, ErrorKind, Result};

/// An idle step commits nothing. This many polls, about ten seconds' worth, show that its outage is over.
const HEALTHY_POLLS: u64 = 100;

/// All that a process needs to run a step, given the step's code and database.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub address: StepAddress,
    pub owner: Owner,
    pub generation: u64,
    pub arguments: Arguments,
    pub accepts_changes: bool,
    /// The id of the database that must hold the step's ledger.
    pub database_id: String,
    #[serde(default, rename = "lane")]
    pub branch_path: BranchPath,
    /// The instances that were given up for this one.
    #[serde(default)]
    pub abandoned: Vec<String>,
}

impl Task {
    /// See [`Context::step_id`](crate::item::Context::step_id).
    pub fn step_id(&self) -> u128 {
        self.step_id_in(&self.address.instance) ^ u128::from(self.generation as u32)
    }

    fn step_id_in(&self, instance: &str) -> u128 {
        xxhash_rust::xxh3::xxh3_128(format!("{instance}\n{}", self.address.step).as_bytes())
    }

    pub fn scope(&self, database: &Database, services: &Arc<Services>, stop: &Stop) -> Scope {
        Scope {
            services: services.clone(),
            stop: stop.clone(),
            instance: self.address.instance.clone(),
            step_id: self.step_id(),
            abandoned_step_ids: self.abandoned.iter().map(|id| self.step_id_in(id)).collect(),
            branch_path: self.branch_path.clone(),
            accepts_changes: self.accepts_changes,
            ..Scope::detached(database.clone())
        }
    }

    /// Returns once the step's result is committed.
    pub fn run(
        &self,
        step: &StepDefinition,
        scope: &Scope,
        listeners: Listeners,
        hooks: TestHooks,
    ) -> Result<()> {
        hooks.failure.clone().map_or(Ok(()), Err)?;
        let observer = &Arc::new(Observer { step: self.address.step.clone(), listeners, hooks });
        let mut outage = Outage::default();
        let mut unshared = 0..0;
        let mut generation = self.generation;
        let mut earlier = None;
        loop {
            let mut session = match self.claim(step, scope, observer, generation, earlier.as_ref())
            {
                Ok(session) if session.checkpoint().result.is_some() => return Ok(()),
                Ok(session) => session,
                Err(error) => {
                    outage.wait_out(error, &scope.stop)?;
                    continue;
                }
            };
            if let Some(result) = &observer.hooks.stub {
                return session.commit(|checkpoint| checkpoint.result = Some(result.clone()));
            }
            let sequence = session.checkpoint().sequence;
            session.unshared = unshared.clone();
            let Err(error) = catching(|| (step.run)(&StepRun::new(&mut session), &self.arguments))
            else {
                return Ok(());
            };
            earlier = Some(session.checkpoint().clone());
            if session.starts_over {
                tracing::warn!(
                    "step {} starts over: its unfinished output is lost",
                    self.address.step
                );
                generation = session.checkpoint().generation + 1;
                continue;
            }
            let progressed =
                session.checkpoint().sequence > sequence || session.idle_polls >= HEALTHY_POLLS;
            let replays = session.unshared != unshared;
            unshared = session.unshared.clone();
            // Ends the transaction, so that nobody waits for its locks while this step waits.
            drop(session);
            if error.kind() == ErrorKind::Transient && !scope.can_reopen_input() {
                return Err(error.into_kind(ErrorKind::Failed).advise(
                    "Its input, such as a pipe, cannot be read again, so the step cannot wait for \
                     this to pass",
                ));
            }
            if progressed {
                outage = Outage::default();
            }
            if !replays || observer.hooks.has_struck() {
                outage.wait_out(error, &scope.stop)?;
            }
        }
    }

    fn claim(
        &self,
        step: &StepDefinition,
        scope: &Scope,
        observer: &Arc<Observer>,
        generation: u64,
        earlier: Option<&Checkpoint>,
    ) -> Result<Session> {
        let mut transaction = Transaction::new(scope.database.connect()?);
        let mut claim = Claim::take(
            &mut transaction,
            &self.database_id,
            &self.address,
            self.owner,
            generation,
        )?;
        claim.check_target(transaction.connection(), earlier)?;
        let changed = self.changed_argument(step, &claim.checkpoint);
        claim.checkpoint.arguments = labels(&self.arguments, step.tunables);
        let mut session = Session::new(scope, observer.clone(), transaction, claim);
        match changed {
            Some(error) if !self.accepts_changes => return Err(error),
            Some(_) => session.commit(|_| {})?,
            None => {}
        }
        Ok(session)
    }

    /// The refusal, if the step has committed under other arguments.
    pub fn changed_argument(
        &self,
        step: &StepDefinition,
        checkpoint: &Checkpoint,
    ) -> Option<Error> {
        let now = labels(&self.arguments, step.tunables);
        let change = changed_argument(&checkpoint.arguments, &now, step.tunables)?;
        let keep = match checkpoint.result {
            Some(_) => "keep its result, and not run it with the new value,",
            None => "go on from where it is, with the new value,",
        };
        checkpoint.has_committed().then(|| {
            Error::changed(change)
                .suggest("give the earlier value", [])
                .suggest(keep, [Action::AcceptChanges])
                .suggest("start the step over", [Action::RERUN])
        })
    }
}
