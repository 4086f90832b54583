//! How far each schedule has got, and the runs that a server has yet to resume.

use jiff::Timestamp;
use serde::Deserialize;

use super::rows::insert_new;
use super::{Repository, stamp};
use crate::{Result, Status};

/// One schedule's place in time. Only the holder of the job's turn changes it.
#[derive(Deserialize)]
pub(crate) struct Bookmark {
    /// Every fire up to here has been launched or passed over.
    pub handled_until: Timestamp,
    /// A fire that was about to be launched, and may have been.
    pub launching: Option<Timestamp>,
    /// The latest execution that this fire's instance had then. Any other proves the launch.
    pub preceded_by: Option<u64>,
}

impl Repository {
    /// A schedule that the repository has not seen before begins `now`.
    pub(crate) fn bookmark(&self, job: &str, schedule: &str, now: Timestamp) -> Result<Bookmark> {
        let select = "SELECT handled_until, launching, preceded_by FROM _batch_schedule WHERE job = $1 AND schedule = $2";
        match self.store().read(|connection| connection.query_optional(select, (job, schedule)))? {
            Some(bookmark) => Ok(bookmark),
            None => self.store().write(|transaction| {
                let row = (job, schedule, stamp(now));
                insert_new(transaction, "_batch_schedule", "job, schedule; handled_until", row)?;
                transaction.query_one(select, (job, schedule))
            }),
        }
    }

    pub(crate) fn announce_fire(
        &self,
        job: &str,
        schedule: &str,
        fire: Timestamp,
        preceded_by: Option<u64>,
    ) -> Result<()> {
        let sql = "UPDATE _batch_schedule SET launching = $3, preceded_by = $4 WHERE job = $1 AND schedule = $2";
        let values = (job, schedule, stamp(fire), preceded_by);
        self.store().write(|transaction| transaction.execute(sql, &values).map(drop))
    }

    /// Also withdraws the announcement.
    pub(crate) fn handle_until(&self, job: &str, schedule: &str, time: Timestamp) -> Result<()> {
        let sql =
            "UPDATE _batch_schedule SET handled_until = $3, launching = NULL, preceded_by = NULL
                   WHERE job = $1 AND schedule = $2 AND handled_until <= $3";
        self.store()
            .write(|transaction| transaction.execute(sql, (job, schedule, stamp(time))).map(drop))
    }

    /// Does nothing if another server has moved the bookmark from `from` meanwhile.
    pub(crate) fn rewind_schedule(
        &self,
        job: &str,
        schedule: &str,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<()> {
        let sql = "UPDATE _batch_schedule SET handled_until = $4
                   WHERE job = $1 AND schedule = $2 AND handled_until = $3";
        let values = (job, schedule, stamp(from), stamp(to));
        self.store().write(|transaction| transaction.execute(sql, &values).map(drop))
    }

    /// How far the job's furthest schedule has got.
    pub(crate) fn handled_until(&self, job: &str) -> Result<Option<Timestamp>> {
        let sql = "SELECT max(handled_until) FROM _batch_schedule WHERE job = $1";
        self.store().read(|connection| connection.query_one(sql, job))
    }

    /// Drops the job's other schedules, so that one that comes back does not catch up on its absence.
    pub(crate) fn keep_only_schedules(&self, job: &str, kept: &[&str]) -> Result<()> {
        let sql = "SELECT schedule FROM _batch_schedule WHERE job = $1";
        let stored: Vec<String> = self.store().read(|connection| connection.query(sql, job))?;
        stored.iter().filter(|schedule| !kept.contains(&schedule.as_str())).try_for_each(
            |schedule| {
                let sql = "DELETE FROM _batch_schedule WHERE job = $1 AND schedule = $2";
                self.store()
                    .write(|transaction| transaction.execute(sql, (job, schedule)).map(drop))
            },
        )
    }

    /// Notes that it was a server's shutdown, and no operator, that stopped this execution.
    pub(crate) fn note_interruption(&self, execution: u64) -> Result<()> {
        self.store().write(|transaction| {
            transaction.execute(
                "DELETE FROM _batch_interruption WHERE NOT EXISTS (
                     SELECT 1 FROM _batch_execution e JOIN _batch_instance i ON i.id = e.instance
                     WHERE e.id = _batch_interruption.execution AND i.execution = e.id)",
                (),
            )?;
            insert_new(transaction, "_batch_interruption", "execution", execution)
        })
    }

    /// The job's executions that a shutdown stopped, and that nobody has resumed or abandoned.
    pub(crate) fn interrupted(&self, job: &str) -> Result<Vec<u64>> {
        let sql = "SELECT n.execution FROM _batch_interruption n WHERE EXISTS (
                       SELECT 1 FROM _batch_instance i
                       WHERE i.id = (SELECT instance FROM _batch_execution e WHERE e.id = n.execution)
                         AND i.execution = n.execution AND i.job = $1 AND i.status = 'STOPPED')";
        self.store().read(|connection| connection.query(sql, job))
    }

    /// Executions that are running, or have crashed and not been resumed, with their job and status.
    pub(crate) fn unended(&self, job: Option<&str>) -> Result<Vec<(u64, String, Status)>> {
        let sql = "SELECT id, job FROM _batch_execution WHERE status = 'RUNNING'";
        let all: Vec<(u64, String)> = self.store().read(|connection| connection.query(sql, ()))?;
        let ids =
            all.into_iter().filter(|(_, of)| job.is_none_or(|job| job == of)).map(|(id, _)| id);
        let look = |id| self.row(id).map(|row| (id, row.job, row.status));
        ids.map(look).collect()
    }

    /// The ids and stored statuses of an instance's last executions, the latest first.
    pub(crate) fn attempts(&self, instance: &str, limit: u32) -> Result<Vec<(u64, Status)>> {
        let sql =
            "SELECT id, status FROM _batch_execution WHERE instance = $1 ORDER BY id DESC LIMIT $2";
        self.store().read(|connection| connection.query(sql, (instance, limit)))
    }
}
