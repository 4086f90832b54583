//! The commands and their options, with help made from the jobs' doc comments.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, Command, value_parser};

use crate::flow::JobDefinition;
use crate::model::summary;
use crate::parameters::Parameter;
use crate::{App, Status};

pub(super) fn command(app: &App) -> Command {
    let job_names = PossibleValuesParser::new(app.jobs.iter().map(|job| job.name));
    Command::new("batch")
        .about("Runs this program's batch jobs. After any failure, the same command resumes.")
        .after_help("Exit status: 0 completed, 1 failed or refused, 2 wrong usage, 3 stopped, 4 already complete, 5 already running.")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args(global_options().map(|option| option.global(true).help_heading("Global options")))
        .subcommands([
            run(app),
            Command::new("jobs").about("List the jobs and their parameters"),
            Command::new("graph").about("Print a job's flow").args([
                Arg::new("job").value_name("JOB").required(true).value_parser(job_names),
                option("format", "FORMAT", "The notation").value_parser(["text", "mermaid", "dot"]).default_value("text"),
            ]),
            history(),
            on_execution("show", "Show an execution with its steps, counts and error"),
            on_execution("skips", "List the records that an execution's instance has skipped").args([
                flag("raw", "Print them in the input's own form, ready to mend and feed back").conflicts_with("json"),
                option("step", "STEP", "Only this step's"),
            ]),
            on_execution("restart", "Resume an execution's instance, with its latest parameters").args([
                option("rerun", "STEP", "Run this step again from its beginning; what it wrote stays").action(ArgAction::Append),
                option("carry-over", "OLD", "Give what the step OLD has committed to the call NEW, as after a rename").num_args(2).value_names(["OLD", "NEW"]).action(ArgAction::Append),
                option("leave-behind", "STEP", "Go on without this step, even if another call repeats its work").action(ArgAction::Append),
                accept_changes(),
            ]),
            on_execution("stop", "Ask a running execution to stop"),
            on_execution("abandon", "Give up an unfinished instance, so that `run` starts afresh"),
            Command::new("prune").about("Remove the history of old completed and abandoned instances").arg(
                option("older-than", "DAYS", "Keep those that last ran within this many days").value_parser(value_parser!(u32)).default_value("30"),
            ),
            #[cfg(feature = "serve")]
            super::serve::command(),
        ])
}

fn global_options() -> [Arg; 5] {
    let location = |name, variable, help| {
        option(name, "PATH_OR_URL", help).env(variable).hide_env_values(true)
    };
    [
        location(
            "repository",
            "BATCH_REPOSITORY",
            "Where the history of jobs is kept [default: batch.db]",
        ),
        location(
            "database",
            "BATCH_DATABASE",
            "The database that steps use [default: the repository's]",
        ),
        flag("json", "Print the result as JSON"),
        option("log-format", "FORMAT", "How to log to standard error")
            .env("BATCH_LOG_FORMAT")
            .value_parser(["text", "json"]),
        flag("quiet", "Log only warnings and errors, and show no progress"),
    ]
}

fn run(app: &App) -> Command {
    let options = [
        flag("new", "Start a new instance, even if one with these parameters exists"),
        flag("ok-if-complete", "Exit with 0, not 4, if the instance has already completed"),
        accept_changes(),
    ];
    Command::new("run")
        .about("Start or resume a job")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .disable_help_subcommand(true)
        .subcommand_value_name("JOB")
        .subcommand_help_heading("Jobs")
        .args(options.map(|option| option.global(true).help_heading("Launch options")))
        .subcommands(app.jobs.iter().copied().map(job))
}

fn job(job: &JobDefinition) -> Command {
    let command = Command::new(job.name)
        .about(summary(job.doc))
        .args((job.parameters)().iter().map(parameter));
    if job.doc.trim().contains("\n\n") { command.long_about(job.doc.trim()) } else { command }
}

fn parameter(parameter: &Parameter) -> Arg {
    let notes = [
        Some(summary(parameter.doc)).filter(|doc| !doc.is_empty()),
        (!parameter.choices.is_empty())
            .then(|| format!("[possible values: {}]", parameter.choices.join(", "))),
        parameter.default.as_ref().map(|default| format!("[default: {default}]")),
        (!parameter.identifying).then(|| "[not identifying]".to_owned()),
    ];
    let argument = Arg::new(parameter.name)
        .long(parameter.name)
        .value_name(&parameter.hint)
        .help(notes.into_iter().flatten().collect::<Vec<_>>().join(" "))
        .help_heading("Parameters")
        .required(parameter.required)
        .allow_negative_numbers(true);
    match (parameter.list, parameter.flag) {
        (true, _) => argument.num_args(0..).action(ArgAction::Append),
        (_, true) => argument.num_args(0..=1).default_missing_value("true"),
        _ => argument,
    }
}

fn history() -> Command {
    let status = |text: &str| crate::model::decode::<Status>(&text.to_uppercase().into());
    Command::new("history").about("List executions, the latest first").args([
        Arg::new("job").value_name("JOB").help("Only this job's"),
        option("status", "STATUS", "Only those with this status").value_parser(status),
        option("limit", "N", "At most this many")
            .value_parser(value_parser!(u32))
            .default_value("50"),
        option("before", "ID", "Only those before this one, for the next page")
            .value_parser(value_parser!(u64)),
    ])
}

fn on_execution(name: &'static str, about: &'static str) -> Command {
    let id = value_parser!(u64).range(..=i64::MAX.unsigned_abs());
    Command::new(name).about(about).arg(
        Arg::new("id")
            .value_name("ID")
            .help("The execution, as `history` lists it")
            .required(true)
            .value_parser(id),
    )
}

fn accept_changes() -> Arg {
    flag(
        "accept-changes",
        "Resume even though input, arguments, the route or the database have changed",
    )
}

pub(super) fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

pub(super) fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}
