//! Which of the files that tasklets have just written need no wait for an upload to end.
//!
//! A tasklet that fetches a file looks just like one that waits for an upload to begin. But a loop
//! that fetches 10,000 pages must not wait for each, so a tasklet is trusted once its files have
//! stayed as it left them several times.

use std::collections::HashMap;

use super::FileRef;
use crate::model::FileVersion;

const TRUSTED_AFTER: u32 = 10;
/// Only a file that is read at once needs a wait.
const MOST_FILES: usize = 1000;

#[derive(Default)]
pub(crate) struct FreshFiles {
    /// By key: the version that a tasklet left, and the tasklet's name.
    files: HashMap<String, (FileVersion, &'static str)>,
    /// By tasklet: how many of its files have stayed as it left them.
    stayed: HashMap<&'static str, u32>,
}

impl FreshFiles {
    pub fn add(&mut self, file: &FileRef, version: FileVersion, tasklet: &'static str) {
        if self.files.len() >= MOST_FILES {
            self.files.clear();
        }
        self.files.insert(file.key().to_owned(), (version, tasklet));
    }

    pub fn is_trusted(&self, file: &FileRef, version: &FileVersion) -> bool {
        let stayed = self.maker(file, version).and_then(|tasklet| self.stayed.get(tasklet));
        stayed.is_some_and(|&times| times >= TRUSTED_AFTER)
    }

    /// A reader has waited for this version, and it has not changed.
    pub fn has_stayed(&mut self, file: &FileRef, version: &FileVersion) {
        if let Some(tasklet) = self.maker(file, version) {
            *self.stayed.entry(tasklet).or_default() += 1;
        }
    }

    fn maker(&self, file: &FileRef, version: &FileVersion) -> Option<&'static str> {
        let (left, tasklet) = self.files.get(file.key())?;
        left.has_tag_of(version).then_some(tasklet)
    }
}
