//! The local folder in which a query keeps its snapshot.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::storage::Caller;
pub(super) use crate::storage::local::disk::{
    At, create_folders, folder_of, if_found, sync_folder,
};

/// Creates a folder that only this user can enter, unless it is there.
pub(super) fn create_private_folder(folder: &Path) -> Result<()> {
    std::fs::DirBuilder::new().mode(0o700).recursive(true).create(folder).at(folder)
}

/// A hidden path in `folder` for what one step is making under `name`.
pub(super) fn temporary_path(folder: &Path, name: &str, step_id: u128) -> PathBuf {
    folder.join(Caller { step_id, epoch: 0, stop: Default::default() }.hidden_name(name))
}
