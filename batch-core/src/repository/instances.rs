//! Instances, and the start and end of their executions. Callers hold the instance's lock.

use serde::Deserialize;

use super::ledger::replaced;
use super::rows::{each_count, insert_new};
use super::{Repository, now, storable, to_json, totals};
use crate::database::Transaction;
use crate::model::Arguments;
use crate::{Action, Error, Result, Status};

/// A job and its identifying parameters.
pub(crate) struct Identity {
    job: &'static str,
    pub(super) parameters: String,
    /// A digest of both, which is also the name of the instance's lock.
    pub key: String,
}

impl Identity {
    pub fn new(job: &'static str, identifying: Arguments) -> Self {
        let mut parameters = serde_json::Value::Object(identifying);
        // Another crate in the build can make serde_json keep insertion order.
        parameters.sort_all_objects();
        let parameters = parameters.to_string();
        let digest = xxhash_rust::xxh3::xxh3_128(format!("{job}\n{parameters}").as_bytes());
        Self { job, parameters, key: format!("{digest:032x}") }
    }

    pub fn arguments(&self) -> Result<Arguments> {
        super::from_json(&self.parameters)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Instance {
    pub id: String,
    pub identity: String,
    /// Counts the instances of one identity, which `--new` and `abandon` add to.
    pub number: u64,
    /// That of its latest execution.
    pub status: Status,
    /// Its latest execution, unless `prune` has removed it.
    pub execution: Option<u64>,
}

const SELECT: &str = "SELECT id, identity, number, status, execution FROM _batch_instance";

impl Repository {
    pub(crate) fn instance(&self, id: &str) -> Result<Option<Instance>> {
        self.store()
            .read(|connection| connection.query_optional(&format!("{SELECT} WHERE id = $1"), id))
    }

    pub(crate) fn instance_of(&self, execution: u64) -> Result<Instance> {
        let sql =
            format!("{SELECT} WHERE id = (SELECT instance FROM _batch_execution WHERE id = $1)");
        let found = self.store().read(|connection| connection.query_optional(&sql, execution))?;
        found.ok_or_else(|| self.no_such_execution(execution))
    }

    pub(crate) fn latest_instance(&self, identity: &Identity) -> Result<Option<Instance>> {
        let sql = format!("{SELECT} WHERE identity = $1 ORDER BY number DESC LIMIT 1");
        self.store().read(|connection| connection.query_optional(&sql, &identity.key))
    }

    /// The unfinished instance that was given up for this one, if there is one.
    pub(crate) fn abandoned_for(&self, instance: &str) -> Result<Option<String>> {
        let sql = "SELECT earlier.id FROM _batch_instance later
                   JOIN _batch_instance earlier ON earlier.identity = later.identity AND earlier.number = later.number - 1
                   WHERE later.id = $1 AND earlier.status = 'ABANDONED'";
        self.store().read(|connection| connection.query_optional(sql, instance))
    }

    /// Those of the few instances before this one, of the same identity, that were given up.
    pub(crate) fn abandoned_before(&self, instance: &str) -> Result<Vec<String>> {
        let sql = "SELECT earlier.id FROM _batch_instance later
                   JOIN _batch_instance earlier ON earlier.identity = later.identity
                       AND earlier.number BETWEEN later.number - 16 AND later.number - 1
                   WHERE later.id = $1 AND earlier.status = 'ABANDONED'";
        self.store().read(|connection| connection.query(sql, instance))
    }

    pub(super) fn no_such_execution(&self, id: u64) -> Error {
        Error::new(format!("there is no execution {id} in {}", self.database()))
            .suggest("list them", [Action::ListExecutions])
    }

    /// Creates the instance after `previous`, which is abandoned if unfinished, with its first execution.
    /// `adopted` is the id that it already has in a target.
    pub(crate) fn begin_instance(
        &self,
        identity: &Identity,
        previous: Option<&Instance>,
        adopted: Option<String>,
        parameters: &Arguments,
    ) -> Result<(String, u64)> {
        let id = adopted.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let (number, started_at) = (previous.map_or(1, |previous| previous.number + 1), now());
        self.store().write(|transaction| {
            if let Some(previous) = previous.filter(|previous| previous.status != Status::Completed)
            {
                abandon(transaction, previous)?;
            }
            let Identity { job, key, parameters: identifying } = identity;
            let columns = "id; job, identity, number, parameters, status, created_at";
            let row = (&id, job, key, number, identifying, Status::Running, &started_at);
            insert_new(transaction, "_batch_instance", columns, row)?;
            Ok((id.clone(), begin_execution(transaction, &id, job, parameters, &started_at)?))
        })
    }

    pub(crate) fn resume_instance(
        &self,
        instance: &Instance,
        job: &str,
        parameters: &Arguments,
    ) -> Result<u64> {
        let started_at = now();
        self.store().write(|transaction| {
            begin_execution(transaction, &instance.id, job, parameters, &started_at)
        })
    }

    pub(crate) fn abandon_instance(&self, instance: &Instance) -> Result<()> {
        self.store().write(|transaction| abandon(transaction, instance))
    }

    pub(crate) fn end_execution(&self, id: u64, error: Option<&Error>) -> Result<()> {
        let (status, ended_at) = (Status::after(error), now());
        let advice = error.map(Error::advice).filter(|advice| !advice.is_empty());
        let advice = advice.map(|advice| to_json(&advice)).transpose()?;
        self.store().write(|transaction| {
            let ended = transaction.execute(
                "UPDATE _batch_execution SET status = $2, ended_at = $3, error = $4, advice = $5
                 WHERE id = $1 AND status = 'RUNNING'",
                (id, status, &ended_at, error.map(|error| storable(error.message())), &advice),
            )?;
            if ended == 0 {
                // This may be a second try, after the reply to the first commit was lost.
                let sql = "SELECT ended_at FROM _batch_execution WHERE id = $1";
                return match transaction.query_optional::<Option<String>>(sql, id)? {
                    Some(recorded) if recorded.as_ref() == Some(&ended_at) => Ok(()),
                    Some(_) => Err(replaced()),
                    None => Err(Error::changed(format!(
                        "{} has lost execution {id} while it ran, as after a failover to a standby \
                         that lagged. Bring back the server that has it, or run the job again",
                        self.database()
                    ))),
                };
            }
            let sql = "SELECT instance FROM _batch_execution WHERE id = $1";
            let instance: String = transaction.query_one(sql, id)?;
            if status == Status::Completed {
                self.ledger.check_on(transaction.connection())?;
            }
            // A step whose own end could not be recorded ends with its execution.
            let of_steps = if status == Status::Stopped { status } else { Status::Failed };
            end_running_steps(transaction, &instance, of_steps, Some(&ended_at))?;
            set_status(transaction, &instance, status)?;
            totals::add(transaction, id)
        })
    }

    pub(crate) fn store_warnings(&self, id: u64, warnings: &[String]) -> Result<()> {
        let sql = "UPDATE _batch_execution SET warnings = $2 WHERE id = $1";
        self.store()
            .write(|transaction| transaction.execute(sql, (id, to_json(&warnings)?)).map(drop))
    }

    /// Whether the execution is still the instance's owner.
    pub(crate) fn is_current(&self, execution: u64) -> Result<bool> {
        self.store().read(|connection| is_current(connection, execution))
    }
}

pub(super) fn is_current(connection: &crate::database::Connection, execution: u64) -> Result<bool> {
    let status = connection
        .query_optional("SELECT status FROM _batch_execution WHERE id = $1", execution)?;
    Ok(status == Some(Status::Running))
}

fn begin_execution(
    transaction: &Transaction,
    instance: &str,
    job: &str,
    parameters: &Arguments,
    started_at: &str,
) -> Result<u64> {
    // This may be a second try, after the reply to the first commit was lost or while it still lands.
    transaction.serialize_on(instance)?;
    let sql = "SELECT id FROM _batch_execution WHERE instance = $1 AND started_at = $2 AND ended_at IS NULL";
    if let Some(id) = transaction.query_optional(sql, (instance, started_at))? {
        return Ok(id);
    }
    record_crash(transaction, instance)?;
    transaction.execute(
        "INSERT INTO _batch_execution (instance, job, parameters, status, started_at)
         VALUES ($1, $2, $3, 'RUNNING', $4)",
        (instance, job, to_json(parameters)?, started_at),
    )?;
    let id = transaction.query_one(sql, (instance, started_at))?;
    let sql = "UPDATE _batch_instance SET status = 'RUNNING', execution = $2 WHERE id = $1";
    // Where an insert gives way to any unique key, a rival with the same number has kept the row out.
    if transaction.execute(sql, (instance, id))? == 1 { Ok(id) } else { Err(replaced()) }
}

fn abandon(transaction: &Transaction, instance: &Instance) -> Result<()> {
    record_crash(transaction, &instance.id)?;
    transaction.execute(
        "UPDATE _batch_execution SET status = 'ABANDONED' WHERE id = $1",
        instance.execution,
    )?;
    set_status(transaction, &instance.id, Status::Abandoned)
}

fn set_status(transaction: &Transaction, instance: &str, status: Status) -> Result<()> {
    transaction
        .execute("UPDATE _batch_instance SET status = $2 WHERE id = $1", (instance, status))
        .map(drop)
}

/// The caller holds the lock, so whatever is still marked as running has died.
fn record_crash(transaction: &Transaction, instance: &str) -> Result<()> {
    let sql = "SELECT execution FROM _batch_instance WHERE id = $1";
    let latest: Option<u64> = transaction.query_optional(sql, instance)?.flatten();
    let sql = "UPDATE _batch_execution SET status = 'CRASHED' WHERE id = $1 AND status = 'RUNNING'";
    let has_crashed = transaction.execute(sql, latest)? == 1;
    end_running_steps(transaction, instance, Status::Crashed, None)?;
    latest.filter(|_| has_crashed).map_or(Ok(()), |execution| totals::add(transaction, execution))
}

fn end_running_steps(
    transaction: &Transaction,
    instance: &str,
    status: Status,
    ended_at: Option<&str>,
) -> Result<()> {
    let checkpoint =
        "_batch_checkpoint c WHERE c.instance = $1 AND c.step = _batch_step_execution.step";
    let counts = each_count(transaction.connection().rules(), |it, _| {
        format!("{it} = coalesce((SELECT c.{it} FROM {checkpoint}), {it})")
    });
    let sql = format!(
        "UPDATE _batch_step_execution SET status = $2, ended_at = $3, {counts} WHERE instance = $1 AND status = 'RUNNING'"
    );
    transaction.execute(&sql, (instance, status, ended_at)).map(drop)
}
