//! Decides which instance a launch is, and whether it may run.

use serde_json::Value;

use super::App;
use super::request::{Request, Subject};
use super::spelling::{adopt_first_spelling, check_locations};
use crate::database::Lock;
use crate::files::changed_input;
use crate::flow::{Attempt, Committed, Options, Unit};
use crate::model::{Arguments, Stop};
use crate::repository::{Identity, Instance, keys_named};
use crate::storage::Storages;
use crate::{Action, Call, Error, ErrorKind, Execution, Repository, Result, Status, parameters};

/// An execution that is recorded as running, and the lock that proves it alive.
pub(super) struct Admitted {
    pub attempt: Attempt,
    pub repository: Repository,
    pub lock: Lock,
}

impl App {
    /// The latest execution of the instance that this call would launch.
    pub(crate) fn latest_execution(&self, call: &Call<Value>) -> Result<Option<Execution>> {
        let (identity, _) = identity_of(call)?;
        let repository = self.open_repository()?;
        let id = repository.latest_instance(&identity)?.and_then(|instance| instance.execution);
        id.map(|id| repository.execution(id)).transpose()
    }

    pub(super) fn admit(&self, request: Request, stop: &Stop) -> Result<Admitted> {
        let Request { subject, mut options } = request;
        let database = self.database_location()?;
        let location = self.repository_location()?.stopped_by(stop);
        let (unit, arguments, restarted) = match subject {
            Subject::Call(call) => (call.unit, call.arguments?, None),
            Subject::Execution(id) => {
                let repository = Repository::open(&location)?;
                let instance = repository.instance_of(id)?;
                let latest = repository.execution(instance.execution.unwrap_or(id))?;
                (Unit::Job(self.job_named(&latest.job)?), latest.parameters, Some(instance))
            }
        };
        let (mut arguments, identifying) = identify(unit, arguments, restarted.is_some())?;
        self.check_launch(unit)?;
        let storages = &self.setup.services.plugins.storages;
        if let Unit::Job(job) = unit {
            check_locations(job, &arguments, storages)?;
        }
        let is_serial = identifying.is_none();
        let mut identity = Identity::new(unit.name(), identifying.unwrap_or_default());
        if let Some(instance) = &restarted {
            identity.key.clone_from(&instance.identity);
        }

        let repository = Repository::open_or_create(&location)?;
        if let (Unit::Job(job), None) = (unit, &restarted) {
            adopt_first_spelling(
                job,
                &mut identity,
                &mut arguments,
                options.afresh,
                &repository,
                storages,
            )?;
        }
        let Some(lock) = repository.database().try_lock(&identity.key)? else {
            let running = repository.latest_instance(&identity)?;
            let id = running.filter(|it| it.status == Status::Running).and_then(|it| it.execution);
            let which = id.map(|id| format!(", as execution {id}")).unwrap_or_default();
            let message =
                format!("`{}` is already running with these parameters{which}", unit.name());
            return Err(Error::with_kind(ErrorKind::AlreadyRunning, message));
        };
        // Read under the lock, since the instance may have moved on while this launch was on its way.
        let previous = match &restarted {
            Some(instance) if !options.afresh => repository.instance(&instance.id)?,
            _ => repository.latest_instance(&identity)?,
        };
        let resumed = previous.as_ref().filter(|previous| match previous.status {
            _ if options.afresh => false,
            _ if restarted.is_some() || !options.reruns.is_empty() => true,
            Status::Abandoned => false,
            Status::Completed => !is_serial,
            _ => true,
        });
        if let Some(instance) = resumed {
            let committed = Committed {
                repository: &repository,
                instance: &instance.id,
                unit,
                services: &self.setup.services,
                database: &database,
            };
            check_may_resume(unit, instance, &options, &repository, storages)
                .map_err(|error| instance.execution.into_iter().fold(error, Error::in_execution))
                .map_err(|error| committed.warn_of_repeats(error))?;
        }
        let adopted = match options.accepts_changes && !options.afresh {
            true => self.instance_to_adopt(unit, &identity, resumed, &repository)?,
            false => None,
        };
        // The operator has accepted the loss of the repository, and has been told of no other change.
        options.accepts_changes &= adopted.is_none();
        let is_first = resumed.is_none() && adopted.is_none();
        let (instance, execution) = match resumed.filter(|_| adopted.is_none()) {
            Some(it) => (it.id.clone(), repository.resume_instance(it, unit.name(), &arguments)?),
            None => {
                let previous = repository.latest_instance(&identity)?;
                if let (Some(given_up), Unit::Job(job)) = (&previous, unit) {
                    self.recall_partitions(&repository, given_up, |_| Ok(job))?;
                }
                repository.begin_instance(&identity, previous.as_ref(), adopted, &arguments)?
            }
        };
        let identity = identity.key;
        let attempt =
            Attempt { unit, arguments, identity, instance, execution, is_first, options, database };
        Ok(Admitted { attempt, repository, lock })
    }
}

/// The instance that this call would launch, and whether the job has identifying parameters.
pub(crate) fn identity_of(call: &Call<Value>) -> Result<(Identity, bool)> {
    let (_, identifying) = identify(call.unit, call.arguments.clone()?, false)?;
    let is_identified = identifying.is_some();
    Ok((Identity::new(call.unit.name(), identifying.unwrap_or_default()), is_identified))
}

/// The arguments in their stored form, and those that identify the instance, if the job has any.
fn identify(
    unit: Unit,
    mut arguments: Arguments,
    are_stored: bool,
) -> Result<(Arguments, Option<Arguments>)> {
    let Unit::Job(job) = unit else { return Ok((arguments, None)) };
    let parameters = (job.parameters)();
    if are_stored {
        arguments.retain(|name, _| parameters.iter().any(|parameter| parameter.name == name));
    }
    let arguments = parameters::canonical(&parameters, arguments)?;
    let identifies = |name: &str| {
        parameters.iter().any(|parameter| parameter.identifying && parameter.name == name)
    };
    let mut identifying = arguments.clone();
    // Leaving out what is absent lets a job gain an optional parameter and still know its instances.
    identifying.retain(|name, value| identifies(name) && !value.is_null());
    Ok((arguments, parameters.iter().any(|parameter| parameter.identifying).then_some(identifying)))
}

fn check_may_resume(
    unit: Unit,
    instance: &Instance,
    options: &Options,
    repository: &Repository,
    storages: &Storages,
) -> Result<()> {
    let name = unit.name();
    let last = instance.execution.map(|id| format!(" (execution {id})")).unwrap_or_default();
    match instance.status {
        Status::Completed if options.reruns.is_empty() || instance.execution.is_none() => {
            if let Some(path) = changed_input(repository, &instance.id, storages)? {
                return Err(Error::changed(format!(
                    "`{name}` has already completed with these parameters{last}, but {path} is not \
                     what it read: the content differs"
                ))
                .suggest("to read that too, give it a name of its own", [])
                .suggest("start a new instance", [Action::NewInstance]));
            }
            let message = format!("`{name}` has already completed with these parameters{last}");
            return Err(Error::with_kind(ErrorKind::AlreadyComplete, message)
                .suggest("run it again", [Action::NewInstance]));
        }
        Status::Abandoned => {
            return Err(Error::new(format!("this instance of `{name}` was abandoned{last}"))
                .suggest("start a new one", [Action::Run]));
        }
        _ if matches!(unit, Unit::Job(job) if !job.restartable) => {
            return Err(Error::new(format!(
                "`{name}` has run before with these parameters{last}, and may not restart"
            ))
            .suggest("put right what it left, then give it up", [Action::Abandon])
            .suggest("start a new instance", [Action::NewInstance]));
        }
        _ if options.reruns.is_empty() => return Ok(()),
        _ => {}
    }
    let histories = repository.step_histories(&instance.id)?;
    match options.reruns.iter().find(|name| keys_named(&histories, name).is_empty()) {
        Some(unknown) => Err(Error::usage(format!("no step `{unknown}` has run in this instance"))
            .suggest("list those that have", [Action::ListSteps])),
        None => Ok(()),
    }
}
