//! The command line that [`App::run`] makes of a program's jobs.

mod advice;
pub mod extension;
mod grammar;
mod inspect;
mod launching;
mod logging;
mod output;
mod progress;
mod report;
#[cfg(feature = "serve")]
mod serve;
mod signals;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use clap::ArgMatches;

use crate::database::Database;
use crate::{App, Error, ErrorKind, Repository, Result};
use extension::Extension;
use output::Output;

impl App {
    /// Reads the program's arguments, does what they say, and returns the exit status: 0 completed,
    /// 1 failed or refused, 2 wrong usage, 3 stopped, 4 already complete, 5 already running.
    ///
    /// It handles SIGINT and SIGTERM, and logs to standard error unless a `tracing` subscriber is set.
    pub fn run(self) -> ExitCode {
        self.run_with(extension::Plain)
    }

    /// As [`run`](Self::run), with the options and commands of another crate added.
    pub fn run_with(self, extension: impl Extension) -> ExitCode {
        match self.parse_and_run(&extension) {
            Ok(status) => ExitCode::from(status),
            Err(error) => {
                let text = advice::worded(&error);
                logging::error(&without_passwords(&text).unwrap_or(text));
                ExitCode::from(exit_status(&error))
            }
        }
    }

    fn parse_and_run(mut self, extension: &dyn Extension) -> Result<u8> {
        self.check_names()?;
        let command = extension::extend(grammar::command(&self), &self, extension)?;
        let matches = match command.try_get_matches() {
            Ok(matches) => matches,
            Err(error) => {
                let _ = match without_passwords(&error.to_string()) {
                    Some(message) => std::io::stderr().write_all(message.as_bytes()),
                    None => error.print(),
                };
                return Ok(if error.use_stderr() { 2 } else { 0 });
            }
        };
        logging::start(text(&matches, "log-format") == Some("json"), matches.get_flag("quiet"));
        if let Some(repository) = location(&self, &matches, "repository")? {
            self = self.repository(repository);
        }
        if let Some(database) = location(&self, &matches, "database")? {
            self = self.database(database);
        }
        self = extension.configure(self, &matches)?;
        self.setup.wording = Some(advice::worded);
        let output = Output { json: matches.get_flag("json") };
        let Some((command, matches)) = matches.subcommand() else { return Ok(2) };
        match command {
            "run" => return launching::run(&self, matches, output),
            "restart" => return launching::restart(&self, matches, output),
            "jobs" => inspect::jobs(&self, output),
            "graph" => inspect::graph(&self, matches, output),
            "history" => inspect::history(&self, matches, output),
            "show" => inspect::show(&self, matches, output),
            "skips" => inspect::skips(&self, matches, output),
            "stop" => self
                .stop(id(matches))
                .and_then(|()| output.done("stopping", id(matches), "was asked to stop")),
            "abandon" => self.abandon(id(matches)).and_then(|()| {
                output.done("abandoned", id(matches), "and its instance are abandoned")
            }),
            #[cfg(feature = "serve")]
            "serve" => serve::serve(&self, matches, output),
            "prune" => self.prune_command(matches, output),
            _ => extension.run(&self, command, matches, signals::stop_on_signal()?.flag()),
        }?;
        Ok(0)
    }

    fn prune_command(&self, matches: &ArgMatches, output: Output) -> Result<()> {
        let days = matches.get_one::<u32>("older-than").copied().unwrap_or_default();
        let pruned = self.prune(Duration::from_secs(u64::from(days) * 86_400))?;
        output.print(&serde_json::json!({ "pruned": pruned }), || {
            format!("pruned the history of {pruned} instances\n")
        })
    }

    /// `None` if no job has run there yet, which is not worth an error when only looking.
    fn repository_if_exists(&self) -> Result<Option<Repository>> {
        Repository::open_if_exists(&self.repository_location()?)
    }
}

fn exit_status(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Stopped => 3,
        ErrorKind::AlreadyComplete => 4,
        ErrorKind::AlreadyRunning => 5,
        _ => 1,
    }
}

/// The message made safe, if it quotes a database's address that was typed in the wrong place.
fn without_passwords(message: &str) -> Option<String> {
    let mut safe = message.to_owned();
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        let option = argument.split_once('=').filter(|(name, _)| name.starts_with("--"));
        let value = option.map_or(&*argument, |(_, value)| value);
        let user = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        if user.is_some_and(|(user, _)| user.contains(':')) || value.contains("password=") {
            safe = safe.replace(value, "(an address with a password)");
        }
    }
    (safe != message).then_some(safe)
}

/// Not parsed by clap, whose message would repeat the URL with its password.
fn location(app: &App, matches: &ArgMatches, name: &str) -> Result<Option<Database>> {
    text(matches, name).map(|address| app.database_at(address, &format!("--{name}"))).transpose()
}

fn text<'a>(matches: &'a ArgMatches, name: &str) -> Option<&'a str> {
    matches.get_one::<String>(name).map(String::as_str)
}

fn id(matches: &ArgMatches) -> u64 {
    matches.get_one("id").copied().unwrap_or_default()
}
