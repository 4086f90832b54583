use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use batch_core::extension::Extension;
use batch_core::extension::clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use batch_core::{App, Result, Secret};

use crate::Temporal;
use crate::settings::usage;

/// The `worker` command and the `--temporal` options, for [`App::run_with`].
///
/// Each option also comes from a variable: `--temporal-api-key` from `BATCH_TEMPORAL_API_KEY`.
#[derive(Clone, Copy, Debug)]
pub struct CommandLine;

impl Extension for CommandLine {
    fn options(&self) -> Vec<Arg> {
        let defaults = Temporal::at("");
        let text = |name, value, help: &str| option(name, help).value_name(value);
        let file = |name, help| {
            text(name, "FILE", help).value_parser(value_parser!(PathBuf)).allow_hyphen_values(true)
        };
        let seconds = |name, help, default: Duration| {
            text(name, "SECONDS", help)
                .value_parser(value_parser!(u32))
                .default_value(default.as_secs().to_string())
        };
        vec![
            text("temporal", "ADDRESS", "Run partitions on the workers of the Temporal server at HOST[:PORT]"),
            text("temporal-namespace", "NAME", "The namespace").default_value(defaults.namespace),
            text("temporal-task-queue", "NAME", "The task queue, one for each program").default_value(defaults.task_queue),
            option("temporal-tls", "Use TLS even to this machine; to others it is on, unless ADDRESS starts with http://")
                .action(ArgAction::SetTrue),
            file("temporal-ca", "The authority that signed the server's certificate [default: the system's]"),
            file("temporal-cert", "A client certificate"),
            file("temporal-key", "The client certificate's private key"),
            text("temporal-api-key", "KEY", "An API key. Prefer the variable, which `ps` does not show").allow_hyphen_values(true),
            seconds("temporal-wait", "How long to wait with no server or no worker", defaults.wait),
            seconds(
                "temporal-heartbeat-timeout",
                "How long a worker may be silent before it loses its partitions",
                defaults.heartbeat_timeout,
            ),
            text("temporal-capacity", "N", "How many partitions are queued or running at once, unless the job says")
                .value_parser(value_parser!(NonZeroUsize))
                .default_value(defaults.capacity.to_string()),
        ]
    }

    fn commands(&self) -> Vec<Command> {
        let threads = Arg::new("threads")
            .long("threads")
            .value_name("N")
            .help("How many partitions to run at once [default: one for each core]")
            .value_parser(value_parser!(NonZeroUsize));
        vec![
            Command::new("worker")
                .about("Run partitions for launchers on other machines, until SIGINT or SIGTERM")
                .arg(threads),
        ]
    }

    fn configure(&self, app: App, options: &ArgMatches) -> Result<App> {
        Ok(match settings(options)? {
            Some(temporal) => app.dispatcher(temporal.dispatcher()?),
            None => app,
        })
    }

    fn run(
        &self,
        app: &App,
        _worker: &str,
        options: &ArgMatches,
        stop: Arc<AtomicBool>,
    ) -> Result<()> {
        let temporal =
            settings(options)?.ok_or_else(|| usage("`worker` needs --temporal ADDRESS"))?;
        let threads =
            options.get_one("threads").copied().or(std::thread::available_parallelism().ok());
        temporal.work(app, threads.unwrap_or(NonZeroUsize::MIN), stop)
    }
}

fn option(name: &'static str, help: &str) -> Arg {
    let variable = format!("BATCH_{}", name.to_uppercase().replace('-', "_"));
    Arg::new(name)
        .long(name)
        .help(help.to_owned())
        .help_heading("Temporal options")
        .env(variable)
        .hide_env_values(true)
}

/// `None` without `--temporal`.
fn settings(options: &ArgMatches) -> Result<Option<Temporal>> {
    let text = |name| options.get_one::<String>(name).cloned();
    let file = |name| options.get_one::<PathBuf>(name).cloned();
    let seconds =
        |name| options.get_one::<u32>(name).map(|count| Duration::from_secs((*count).into()));
    let Some(defaults) = text("temporal").map(Temporal::at) else { return Ok(None) };
    let certificate_and_key = match (file("temporal-cert"), file("temporal-key")) {
        (Some(_), None) | (None, Some(_)) => {
            return Err(usage("give both --temporal-cert and --temporal-key, or neither"));
        }
        (certificate, key) => certificate.zip(key),
    };
    Ok(Some(Temporal {
        address: defaults.address,
        namespace: text("temporal-namespace").unwrap_or(defaults.namespace),
        task_queue: text("temporal-task-queue").unwrap_or(defaults.task_queue),
        tls: options.get_flag("temporal-tls"),
        authority: file("temporal-ca"),
        certificate_and_key,
        api_key: text("temporal-api-key").map(Secret::new),
        wait: seconds("temporal-wait").unwrap_or(defaults.wait),
        heartbeat_timeout: seconds("temporal-heartbeat-timeout")
            .unwrap_or(defaults.heartbeat_timeout),
        capacity: options.get_one("temporal-capacity").copied().unwrap_or(defaults.capacity),
    }))
}
