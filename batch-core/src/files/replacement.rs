//! Whether an output may take the place of a file.

use super::{Checksum, Found, Removal, StepFiles};
use crate::model::FileRole;
use crate::repository::StoredNote;
use crate::{Error, Result};

impl StepFiles {
    /// Fails if putting `new` in its place would lose something that nobody has asked to replace.
    ///
    /// `began` is when the step began this output, by the clock of the file's store.
    pub fn check_replaceable(&self, found: &Found, new: Checksum, began: i64) -> Result<()> {
        if self.accepts_changes {
            return Ok(());
        }
        match self.loss_in_replacing(found, began)? {
            Some(problem) if !found.has(new)? => Err(Error::new(format!(
                "{} {problem}, and replacing it would lose that. Move it away and restart, and give \
                 each output a name of its own",
                found.file.location
            ))),
            _ => Ok(()),
        }
    }

    /// Whether a run of this job has published the file, and nobody has changed it since.
    pub fn is_from_this_job(&self, found: &Found) -> Result<bool> {
        let Some((owner, _)) = &self.owner else { return Ok(false) };
        let publishers = self.publishers(&found.file, &found.version)?;
        Ok(publishers.iter().any(|other| other.job == owner.address.job))
    }

    fn loss_in_replacing(&self, found: &Found, began: i64) -> Result<Option<String>> {
        let Some((owner, _)) = &self.owner else { return Ok(None) };
        let (own, file) = (&owner.address, &found.file);
        let notes = self.history.as_ref().map(|it| it.notes([file.key()])).transpose()?;
        let mut notes = notes.map(|notes| notes.on(file.key()).to_vec()).unwrap_or_default();
        notes.retain(|stored| stored.step != own.step);
        let is_read = |it: &&StoredNote| it.note.role == FileRole::Read && it.is_final;
        let has_been_read =
            notes.iter().filter(is_read).any(|it| it.note.version.has_tag_of(&found.version));

        let mut publishers = self.publishers(file, &found.version)?;
        // A store may give a file a new tag with its name, and a crash can lose the note of that.
        if publishers.is_empty() && file.location.scheme().is_some() {
            for output in notes.iter().filter(|it| it.note.role.is_output()) {
                publishers.extend(found.is(&output.note.version)?.then(|| output.clone()));
            }
        }
        for other in publishers {
            if other.instance != own.instance {
                let repository = self.history.as_ref().map(|history| &history.repository);
                let running = repository.map(|it| it.running_execution(&other.instance));
                if let Some(execution) = running.transpose()?.flatten() {
                    return Ok(Some(format!(
                        "was written by execution {execution}, which is still running"
                    )));
                }
            } else if owner.branch_path.is_beside(&other.branch_path) {
                return Ok(Some(
                    "was written by another branch of this `partition` or `split`".into(),
                ));
            } else if are_different_rounds(&own.step, &other.step) && !has_been_read {
                return Ok(Some(format!("was written by `{}`, in another round", other.step)));
            }
        }
        if found.is_touched_since(began.saturating_add(1)) {
            return Ok(Some("has been written by something else since this step began".into()));
        }
        match &self.history {
            Some(history)
                if notes.iter().filter(is_read).any(|it| !history.is_superseded(it, &notes))
                    && !history.has_dealt_with(found, &notes, Removal::Loss)? =>
            {
                Ok(Some("has changed since this job read it".into()))
            }
            _ => Ok(None),
        }
    }
}

/// True of `save[a]` and `save[b]`, but not of `save[a]` and `sort[a]`, or `save[a]` and `total`.
fn are_different_rounds(one: &str, other: &str) -> bool {
    fn elements(key: &str) -> impl Iterator<Item = &str> {
        key.split('[').skip(1).filter_map(|rest| rest.split(']').next())
    }
    elements(one).zip(elements(other)).any(|(one, other)| one != other)
}
