//! Whether a file may be moved or deleted: only the version that the instance has dealt with.

use jiff::Timestamp;

use super::{FileRef, Found, History, StepFiles};
use crate::Result;
use crate::model::FileRole;
use crate::repository::StoredNote;
use crate::storage::KeepReason;

/// What is to become of a file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Removal {
    Move,
    /// Deleted or replaced, which cannot be put right afterwards.
    Loss,
}

impl StepFiles {
    /// Fails if deleting an input now could leave neither it nor the output that was made of it.
    pub fn check_outputs(&self) -> Result<()> {
        self.history.as_ref().map_or(Ok(()), |history| history.check_outputs())
    }

    /// For each of at most a page of files, why it must stay, if it must.
    pub fn reasons_to_keep(
        &self,
        files: &[Found],
        removal: Removal,
    ) -> Result<Vec<Option<KeepReason>>> {
        let (Some(history), Some((owner, _))) = (&self.history, &self.owner) else {
            return Ok(vec![None; files.len()]);
        };
        let notes = history.notes(files.iter().map(|found| found.file.key()))?;
        let judge = |found @ Found { file, .. }: &Found| {
            let mut notes = notes.on(file.key()).to_vec();
            notes.retain(|stored| stored.step != owner.address.step);
            if !history.has_dealt_with(found, &notes, removal)? {
                return Ok(Some(KeepReason::OtherVersion));
            }
            let is_whole = |it: &StoredNote| {
                it.note.role == FileRole::Published && it.note.version.has_tag_of(&found.version)
            };
            if notes.iter().any(is_whole) {
                return Ok(None);
            }
            Ok(file.storage.writer_of(&file.location, &found.version).map(KeepReason::OpenIn))
        };
        files.iter().map(judge).collect()
    }

    /// An output that the job moves is still its output.
    pub fn note_move(&self, from: &FileRef, to: &FileRef) -> Result<()> {
        let (Some(history), Some(found)) = (&self.history, to.find()?) else {
            return Ok(());
        };
        let notes = history.notes([from.key()])?;
        let outputs = notes.on(from.key()).iter().filter(|stored| stored.note.role.is_output());
        for stored in outputs {
            if let Some(checksum) = stored.note.version.checksum
                && found.is(&stored.note.version)?
            {
                self.note(to, FileRole::Published, found.version.clone().once_renamed(checksum));
            }
        }
        Ok(())
    }
}

impl History {
    /// Goes by the best evidence that there is: what was read, else what was given to a step, else
    /// what was listed.
    pub(super) fn has_dealt_with(
        &self,
        found: &Found,
        notes: &[StoredNote],
        removal: Removal,
    ) -> Result<bool> {
        let (mut same, mut other) = (Vec::new(), Vec::new());
        for stored in notes {
            // A step that failed may have read a version of which it committed only part.
            if stored.is_final || stored.note.role != FileRole::Read {
                let is_same = found.is(&stored.note.version)?;
                if is_same { &mut same } else { &mut other }.push(stored);
            }
        }
        let has = |among: &[&StoredNote], role| among.iter().any(|it| it.note.role == role);
        let exists = |role| has(&same, role) || has(&other, role);
        let is_needed =
            |role| move |it: &&StoredNote| it.note.role == role && !self.is_superseded(it, notes);
        if notes.iter().any(|it| it.note.role == FileRole::Accepted && it.is_final) {
            Ok(false)
        } else if same.iter().any(|it| it.note.role.is_output()) {
            Ok(true)
        } else if exists(FileRole::Read) {
            Ok(has(&same, FileRole::Read) && !other.iter().any(is_needed(FileRole::Read)))
        } else if exists(FileRole::Listed) {
            Ok(!same.is_empty() && !has(&other, FileRole::Given))
        } else if other.is_empty() && same.is_empty() {
            self.came_during_a_run(found)
        } else if removal == Removal::Loss && has(&other, FileRole::Given) {
            // What looks like the work of a step that was given the file may be a new delivery.
            Ok(!self.parameters.contains(found.file.key())
                && has(&same, FileRole::Given)
                && !other.iter().any(is_needed(FileRole::Given)))
        } else {
            Ok(!same.is_empty() && !other.iter().any(is_needed(FileRole::Given)))
        }
    }

    /// All that can be said of a file that no step has noted, as none did in release 0.1.0: one that
    /// came between two runs may have taken the place of what a completed step had read.
    fn came_during_a_run(&self, found: &Found) -> Result<bool> {
        let came_since = |time: Timestamp| {
            found.is_touched_since(time.as_nanosecond().try_into().unwrap_or(i64::MAX))
        };
        let runs = self.repository.working_times(&self.instance)?;
        // Another store's clock cannot be compared with the times of the runs.
        if found.file.location.as_local().is_none() {
            let mut earlier = runs.iter().filter(|run| run.execution != self.execution);
            return Ok(earlier.all(|run| run.last_completed_at.is_none()));
        }
        let mut follows_a_step = false;
        for run in runs {
            let came_after_its_steps = run.last_completed_at.is_some_and(came_since);
            let came_before_a_step = run.last_completed_at.is_some() && !came_after_its_steps;
            if came_since(run.started_at) && (came_before_a_step || run.execution == self.execution)
            {
                return Ok(true);
            }
            follows_a_step |= came_after_its_steps;
        }
        Ok(!follows_a_step)
    }
}
