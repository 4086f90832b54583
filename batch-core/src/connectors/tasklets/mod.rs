//! Stock steps for the chores around a job. Each is safe to run again after a crash.

#[cfg(unix)]
mod command;
mod files;
#[cfg(feature = "zip")]
mod zip;

#[cfg(feature = "zip")]
pub use self::zip::{unzip, unzip_up_to};
#[cfg(unix)]
pub use command::{Program, run_command};
pub use files::{delete_files, find_files, move_file, rename_file};
pub(super) use files::{delete_versions, recover};
