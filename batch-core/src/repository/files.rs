//! The files of an instance's steps. A step's notes commit in its ledger, and the repository has a copy.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Repository;
use super::ledger::{Ledger, StepAddress};
use super::rows::{insert_sql, placeholders};
use crate::database::Transaction;
use crate::model::{BranchPath, FileNote, FileRole, FileVersion};
use crate::storage::Location;
use crate::{Result, Status};

/// Notes or files to a statement.
pub(crate) const FILE_PAGE: usize = 100;

/// The step that notes are stored for.
#[derive(Clone)]
pub(crate) struct NoteOwner {
    pub address: StepAddress,
    pub generation: u64,
    pub branch_path: BranchPath,
}

/// A note as it was stored.
#[derive(Clone, Debug)]
pub(crate) struct StoredNote {
    pub note: FileNote,
    pub job: String,
    pub instance: String,
    pub step: String,
    pub branch_path: String,
    pub generation: u64,
    /// The step has completed, and has not started over since.
    pub is_final: bool,
}

/// When an execution did the work that has lasted.
#[derive(Deserialize)]
pub(crate) struct WorkingTime {
    pub execution: u64,
    pub started_at: Timestamp,
    /// The end of the last step that it completed.
    pub last_completed_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Row {
    job: String,
    instance: String,
    step: String,
    branch_path: String,
    generation: u64,
    role: FileRole,
    file: String,
    path: String,
    size: u64,
    tag: String,
    touched: Option<i64>,
    checksum: Option<u32>,
    is_final: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Parameter<'a> {
    Text(&'a str),
    Role(FileRole),
    Number(Option<i64>),
}

const SELECT: &str = "
    SELECT f.job, f.instance, f.step, f.branch_path, f.generation, f.role, f.file, f.path, f.size, f.tag,
           f.touched, f.checksum,
           c.step IS NULL OR c.result IS NOT NULL AND c.generation = f.generation AS is_final
    FROM _batch_file f LEFT JOIN _batch_checkpoint c ON c.instance = f.instance AND c.step = f.step";

impl NoteOwner {
    /// A later note on the same file, in the same role, replaces the earlier.
    pub fn store(&self, transaction: &Transaction, notes: &[FileNote]) -> Result<()> {
        use Parameter::{Number, Role, Text};

        let StepAddress { job, instance, step, .. } = &self.address;
        for page in notes.chunks(FILE_PAGE) {
            let table = transaction.connection().own_table("_batch_file")?;
            let distinct: BTreeMap<_, _> =
                page.iter().map(|note| ((note.role, &note.key), note)).collect();
            let generation = Number(Some(self.generation.cast_signed()));
            let mut values = vec![
                Text(job),
                Text(instance),
                Text(step),
                Text(self.branch_path.as_str()),
                generation,
            ];
            let mut rows = Vec::new();
            for FileNote { role, key, path, version } in distinct.into_values() {
                rows.push(format!("$2, $3, {}, $1, $4, $5", placeholders(values.len(), 7)));
                values.extend([Role(*role), Text(key), Text(path), Text(&version.tag)]);
                let size = Some(version.size.cast_signed());
                values.extend([size, version.touched, version.checksum.map(i64::from)].map(Number));
            }
            let columns = "instance, step, role, file; path, tag, size, touched, checksum, job, branch_path, generation";
            let updated = ["generation", "path", "tag", "size", "touched", "checksum"];
            let sql = insert_sql(transaction, &table, columns, &updated, &rows.join("), ("));
            transaction.execute(&sql, values)?;
        }
        Ok(())
    }
}

impl Ledger {
    pub fn store_notes(&self, owner: &NoteOwner, notes: &[FileNote]) -> Result<()> {
        if notes.is_empty() {
            return Ok(());
        }
        self.store.write(|transaction| owner.store(transaction, notes))
    }

    /// Gives `visit` the notes of an instance, or of one step of it, a page at a time.
    pub fn visit_notes(
        &self,
        instance: &str,
        step: Option<&str>,
        mut visit: impl FnMut(Vec<StoredNote>) -> Result<()>,
    ) -> Result<()> {
        let rest = match step {
            Some(_) => "f.step = $2 AND (f.role, f.file) > ($3, $4)",
            None => "(f.step, f.role, f.file) > ($2, $3, $4)",
        };
        let condition =
            format!("f.instance = $1 AND {rest} ORDER BY f.step, f.role, f.file LIMIT {FILE_PAGE}");
        let (mut step, mut role, mut key) = (step.unwrap_or("").to_owned(), None, String::new());
        loop {
            let after = role.map_or(Parameter::Text(""), Parameter::Role);
            let page = self.notes_where(&condition, &(instance, &step, after, &key))?;
            let Some(last) = page.last() else { return Ok(()) };
            (step, role, key) = (last.step.clone(), Some(last.note.role), last.note.key.clone());
            let is_last = page.len() < FILE_PAGE;
            visit(page)?;
            if is_last {
                return Ok(());
            }
        }
    }

    /// All that an instance has noted of these files, of which there are at most [`FILE_PAGE`].
    pub fn notes_on(&self, instance: &str, keys: &[&str]) -> Result<Vec<StoredNote>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let condition = format!("f.instance = $1 AND f.file IN ({})", placeholders(1, keys.len()));
        self.notes_where(&condition, &[&[instance], keys].concat())
    }

    /// The same, of one step in one role.
    pub fn notes_by(
        &self,
        owner: &NoteOwner,
        role: FileRole,
        keys: &[&str],
    ) -> Result<Vec<StoredNote>> {
        use Parameter::{Role, Text};

        let mut values = vec![Text(&owner.address.instance), Text(&owner.address.step), Role(role)];
        values.extend(keys.iter().map(|key| Text(key)));
        let keys = placeholders(3, keys.len());
        let condition =
            format!("f.instance = $1 AND f.step = $2 AND f.role = $3 AND f.file IN ({keys})");
        self.notes_where(&condition, &values)
    }

    /// Those of these keys that any step of the instance has noted in one of these roles.
    pub fn noted_as(
        &self,
        instance: &str,
        roles: &[FileRole],
        keys: &[&str],
    ) -> Result<HashSet<String>> {
        let sql = format!(
            "SELECT DISTINCT file FROM _batch_file WHERE instance = $1 AND role IN ({}) AND file IN ({})",
            placeholders(1, roles.len()),
            placeholders(1 + roles.len(), keys.len())
        );
        let mut values = vec![Parameter::Text(instance)];
        values.extend(roles.iter().copied().map(Parameter::Role));
        values.extend(keys.iter().map(|key| Parameter::Text(key)));
        let found: Vec<String> = self.store.read(|connection| connection.query(&sql, &values))?;
        Ok(found.into_iter().collect())
    }

    /// The keys and paths of a few of the files that a step has written, or read without their
    /// being listed.
    pub fn some_files_of(&self, instance: &str, step: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT file, path FROM _batch_file f WHERE instance = $1 AND step = $2
                   AND (role IN ('APPENDED', 'PUBLISHED') OR role IN ('GIVEN', 'READ') AND checksum IS NOT NULL AND NOT EXISTS (
                       SELECT 1 FROM _batch_file listed
                       WHERE listed.file = f.file AND listed.role = 'LISTED' AND listed.instance = $1))
                   ORDER BY role, file LIMIT 20";
        self.store.read(|connection| connection.query(sql, (instance, step)))
    }

    /// The steps, of any instance, that published this very version.
    pub fn publishers(&self, key: &str, version: &FileVersion) -> Result<Vec<StoredNote>> {
        let condition =
            "f.file = $1 AND f.size = $2 AND f.tag = $3 AND f.role IN ('PUBLISHED', 'APPENDED')";
        self.notes_where(condition, &(key, version.size, &version.tag))
    }

    fn notes_where(&self, condition: &str, values: &impl Serialize) -> Result<Vec<StoredNote>> {
        let sql = format!("{SELECT} WHERE {condition}");
        let rows: Vec<Row> = self.store.read(|connection| connection.query(&sql, values))?;
        Ok(rows.into_iter().map(Row::into_note).collect())
    }
}

impl Row {
    fn into_note(self) -> StoredNote {
        let Self { job, instance, step, branch_path, generation, is_final, role, path, .. } = self;
        let Self { file: key, size, tag, touched, checksum, .. } = self;
        let version = FileVersion { size, tag, touched, checksum };
        let note = FileNote { role, key, path, version };
        StoredNote { note, job, instance, step, branch_path, generation, is_final }
    }
}

impl Repository {
    /// Copies the notes that a step has committed in another database.
    pub(crate) fn mirror_notes(&self, target: &Ledger, owner: &NoteOwner) -> Result<()> {
        let StepAddress { instance, step, .. } = &owner.address;
        target.visit_notes(instance, Some(step), |page| {
            page.chunk_by(|one, other| one.generation == other.generation).try_for_each(|alike| {
                let owner = NoteOwner { generation: alike[0].generation, ..owner.clone() };
                let notes = Vec::from_iter(alike.iter().map(|stored| stored.note.clone()));
                self.ledger().store_notes(&owner, &notes)
            })
        })
    }

    /// The execution that is running this instance now, if there is one.
    pub(crate) fn running_execution(&self, instance: &str) -> Result<Option<u64>> {
        let marked = self.instance(instance)?.filter(|found| found.status == Status::Running);
        let Some(id) = marked.and_then(|found| found.execution) else { return Ok(None) };
        Ok((self.execution(id)?.status == Status::Running).then_some(id))
    }

    /// One for each execution of the instance.
    pub(crate) fn working_times(&self, instance: &str) -> Result<Vec<WorkingTime>> {
        let sql = "SELECT e.id AS execution, e.started_at, max(s.ended_at) AS last_completed_at
                   FROM _batch_execution e LEFT JOIN _batch_step_execution s
                       ON s.instance = $1 AND s.execution = e.id AND s.status = 'COMPLETED'
                   WHERE e.instance = $1 GROUP BY e.id, e.started_at";
        self.store().read(|connection| connection.query(sql, instance))
    }

    /// Keeps only what a later launch can still use: the versions read or published of files that
    /// are still there, unless a later instance has published the same file.
    pub(super) fn prune_notes(&self, instance: &str) -> Result<()> {
        // What the instance wrote itself would pass for an input once the note of that has gone.
        // Some databases let a DELETE read its own table only through a copy, which DISTINCT makes.
        let sql = "DELETE FROM _batch_file WHERE instance = $1 AND (step, role, file) IN (SELECT step, role, file FROM (
                   SELECT DISTINCT step, role, file FROM _batch_file WHERE instance = $1 AND (role IN ('LISTED', 'GIVEN_FOLDER', 'REMOVED', 'ACCEPTED')
                       OR role = 'GIVEN' AND checksum IS NULL
                       OR role IN ('GIVEN', 'READ') AND EXISTS (
                           SELECT 1 FROM _batch_file own
                           WHERE own.file = _batch_file.file AND own.role = 'PUBLISHED' AND own.instance = $1
                             AND (own.tag = _batch_file.tag OR _batch_file.role = 'GIVEN'))
                       OR role = 'PUBLISHED' AND EXISTS (
                           SELECT 1 FROM _batch_file later JOIN _batch_instance i ON i.id = later.instance
                           WHERE later.file = _batch_file.file AND later.role = 'PUBLISHED'
                             AND i.created_at > (SELECT created_at FROM _batch_instance WHERE id = $1)))) spent)";
        self.store().write(|transaction| transaction.execute(sql, instance))?;
        self.ledger().visit_notes(instance, None, |page| {
            // No store can be asked here, so the notes on a URL stay.
            let is_gone = |note: &&FileNote| {
                Location::new(&note.path).as_local().is_some_and(|path| !path.exists())
            };
            let gone = page.iter().map(|stored| &stored.note).filter(is_gone);
            let values: Vec<_> =
                [instance].into_iter().chain(gone.map(|note| &*note.key)).collect();
            if values.len() == 1 {
                return Ok(());
            }
            let keys = placeholders(1, values.len() - 1);
            let sql = format!("DELETE FROM _batch_file WHERE instance = $1 AND file IN ({keys})");
            self.store().write(|transaction| transaction.execute(&sql, &values).map(drop))
        })
    }
}
