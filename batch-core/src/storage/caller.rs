//! The step for which a store changes something.

use std::ffi::OsStr;

use crate::model::Stop;

/// Is part of every hidden name, which also starts with a dot.
pub(crate) const TEMPORARY_MARK: &str = ".batch-tmp";

/// The step, and the owner of it, that asks a store for a change.
#[derive(Clone, Debug)]
pub struct Caller {
    pub(crate) step_id: u128,
    /// Grows each time that the step gets a new owner.
    pub epoch: u64,
    /// Ends any long wait.
    pub stop: Stop,
}

impl Caller {
    /// A name for this step's work on `name`. A restart gets the same, and no pattern matches it.
    pub fn hidden_name(&self, name: &str) -> String {
        // The whole must fit in the 255 bytes that a file's name may have.
        const LONGEST: usize = 160;
        let shown = &name[..name.floor_char_boundary(LONGEST)];
        let hash = crc32fast::hash(name.as_bytes());
        // Without the bits that a rerun changes, so that it clears away what it replaces.
        let step = self.step_id >> 32;
        format!(".{shown}{TEMPORARY_MARK}-{step:024x}-{hash:08x}")
    }

    /// Whether this is a [hidden name](Self::hidden_name) of any step.
    pub fn is_hidden_name(name: &OsStr) -> bool {
        let name = name.to_string_lossy();
        name.starts_with('.') && name.contains(TEMPORARY_MARK)
    }
}
