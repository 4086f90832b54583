//! Keeps a launch on the command line from overlapping a run of a schedule.

use std::time::Duration;

use crate::database::Lock;
use crate::launch::Subject;
use crate::model::Stop;
use crate::{App, Error, ErrorKind, Repository, Result};

/// The lock of whoever is about to launch this job.
pub(super) fn job_lock_key(job: &str) -> String {
    format!("turn-{:032x}", xxhash_rust::xxh3::xxh3_128(job.as_bytes()))
}

/// The lock that shows that a schedule holds the job's lock, which it keeps until its run has ended.
pub(super) fn fire_lock_key(job: &str) -> String {
    format!("fire-{:032x}", xxhash_rust::xxh3::xxh3_128(job.as_bytes()))
}

impl App {
    /// The job's lock, if it has a schedule. Keep it until the execution is recorded, which
    /// then holds the fires back.
    pub(crate) fn lock_for_manual_launch(
        &self,
        subject: &Subject,
        stop: &Stop,
    ) -> Result<Option<Lock>> {
        let location = self.repository_location()?.stopped_by(stop);
        let job = match subject {
            _ if self.triggers.is_empty() => return Ok(None),
            Subject::Call(call) => call.unit.name().to_owned(),
            Subject::Execution(id) => Repository::open(&location)?.execution(*id)?.job,
        };
        if self.schedules_of(&job).next().is_none() {
            return Ok(None);
        }
        let repository = Repository::open_or_create(&location)?;
        loop {
            if let Some(lock) = repository.database().try_lock(&job_lock_key(&job))? {
                return Ok(Some(lock));
            }
            if repository.database().connect()?.sees_lock(&fire_lock_key(&job))? {
                let message = format!(
                    "`{job}` is running for its schedule, and nothing may overlap that run. Try again \
                     when it has ended"
                );
                return Err(Error::with_kind(ErrorKind::AlreadyRunning, message));
            }
            stop.sleep(Duration::from_millis(20))?;
        }
    }
}
