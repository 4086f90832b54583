//! What `#[step]` says about a function.

use crate::Result;
use crate::database::Database;
use crate::executor::StepRun;
use crate::item::{Description, Services, Stored};
use crate::listener::Listener;
use crate::model::Arguments;

/// The type that `#[step]` adds beside a function.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a step",
    note = "a step is a function marked `#[step]`"
)]
pub trait Step: 'static {
    /// Its value in a job: a tasklet's result, or a chunk step's [`Counts`](crate::Counts).
    type Output: Stored;

    #[doc(hidden)]
    const STEP: &'static StepDefinition;
}

/// A step, as static data.
pub struct StepDefinition {
    /// The stored name, in kebab case.
    pub name: &'static str,
    /// The function's module path and name.
    pub path: &'static str,
    /// The function's doc comment.
    pub doc: &'static str,
    /// The name of its database, if that is not the default one.
    pub database: Option<&'static str>,
    /// It runs on every restart, even after it has completed.
    pub rerun: bool,
    /// How often one instance may start it.
    pub start_limit: Option<u32>,
    /// The arguments that may change on restart.
    pub tunables: &'static [&'static str],
    /// The arguments whose types name `Location`, `Path` or `PathBuf`.
    pub path_arguments: &'static [&'static str],
    /// Whether the type of its result does.
    pub gives_paths: bool,
    /// Describes it without running it.
    pub outline: fn() -> Outline,
    /// Makes its listeners.
    pub listeners: fn() -> Vec<Listener>,
    /// Runs it from its checkpoint. Called again after an outage.
    pub run: fn(&StepRun<'_>, &Arguments) -> Result<()>,
}

impl StepDefinition {
    /// The database that it commits in.
    pub(crate) fn database_in(&self, services: &Services, default: &Database) -> Result<Database> {
        self.database.map_or_else(|| Ok(default.clone()), |name| services.database(name))
    }
}

/// What is known of a step before it runs.
pub struct Outline {
    /// The needs of the step's own function.
    pub own: Description,
    /// The reader, processors and writer. A tasklet has none.
    pub stages: Vec<Description>,
    /// The statement of its `SqlWriter`, if the step's function spells that out.
    pub statement: Option<&'static str>,
}
