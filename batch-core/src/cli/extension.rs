//! Lets another crate add options and commands to the generated command line.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use clap;
use clap::{Arg, ArgMatches, Command};

use crate::{App, Error, Result};

/// More options and commands, for [`App::run_with`].
///
/// ```no_run
/// use std::sync::{Arc, atomic::AtomicBool};
///
/// use batch_core::extension::Extension;
/// use batch_core::extension::clap::{ArgMatches, Command};
/// use batch_core::{App, Result};
///
/// struct Count;
///
/// impl Extension for Count {
///     fn commands(&self) -> Vec<Command> {
///         vec![Command::new("count").about("Count the latest executions")]
///     }
///
///     fn run(&self, app: &App, _: &str, _: &ArgMatches, _: Arc<AtomicBool>) -> Result<()> {
///         println!("{}", app.open_repository()?.history(&Default::default())?.len());
///         Ok(())
///     }
/// }
///
/// let status = App::new().run_with(Count);
/// ```
pub trait Extension {
    /// Options that go with every command, before or after it.
    fn options(&self) -> Vec<Arg> {
        Vec::new()
    }

    /// Commands beside `run`, `show` and the rest.
    fn commands(&self) -> Vec<Command> {
        Vec::new()
    }

    /// Applies the options, before any command.
    fn configure(&self, app: App, _options: &ArgMatches) -> Result<App> {
        Ok(app)
    }

    /// Runs one of [`commands`](Self::commands). SIGINT and SIGTERM set `stop`.
    fn run(
        &self,
        _app: &App,
        command: &str,
        _options: &ArgMatches,
        _stop: Arc<AtomicBool>,
    ) -> Result<()> {
        Err(Error::usage(format!("there is no command `{command}`")))
    }
}

pub(super) struct Plain;

impl Extension for Plain {}

/// Refuses a job's parameter that one of the extension's options would hide.
pub(super) fn extend(command: Command, app: &App, extension: &dyn Extension) -> Result<Command> {
    let options = extension.options();
    for job in &app.jobs {
        let is_taken = |name| options.iter().any(|option| option.get_long() == Some(name));
        if let Some(taken) = (job.parameters)().iter().find(|it| is_taken(it.name)) {
            return Err(Error::new(format!(
                "job `{}` has a parameter `--{}`, which is an option of this program. Rename it",
                job.name, taken.name
            )));
        }
    }
    let options = options.into_iter().map(|option| option.global(true));
    Ok(command.args(options).subcommands(extension.commands()))
}
