//! `run` and `restart`.

use clap::ArgMatches;
use serde_json::Value;

use super::output::Output;
use super::{advice, exit_status, id, logging, progress, report, signals};
use crate::flow::{Call, Unit};
use crate::launch::Ended;
use crate::{App, Error, ErrorKind, Execution, Launch, Result, Running, Status, parameters};

pub(super) fn run(app: &App, matches: &ArgMatches, output: Output) -> Result<u8> {
    let (name, matches) = matches.subcommand().ok_or_else(|| Error::usage("`run` needs a job"))?;
    let job = app.job_named(name)?;
    let parameters = (job.parameters)();
    let mut arguments = parameters::from_text(&parameters, |it| {
        Some(matches.get_many(it.name)?.map(String::as_str).collect())
    });
    // Here, so that a refusal names the option.
    for parameter in &parameters {
        let name = parameter.name;
        let value = parameter.canonical(&format!("--{name}"), arguments.remove(name))?;
        arguments.insert(name.to_owned(), value);
    }
    let call = Call::new(Unit::Job(job), Ok(arguments));
    let mut launch = Launch::from(call.clone());
    launch.request.options.afresh = matches.get_flag("new");
    match launch_and_report(app, launch, matches, output) {
        Err(error)
            if matches!(error.kind(), ErrorKind::AlreadyComplete | ErrorKind::AlreadyRunning) =>
        {
            if output.json
                && let Some(execution) = app.latest_execution(&call)?
            {
                try_to_print(output, execution);
            }
            if error.kind() == ErrorKind::AlreadyRunning || !matches.get_flag("ok-if-complete") {
                return Err(error);
            }
            tracing::info!("{}", advice::worded(&error));
            Ok(0)
        }
        outcome => outcome,
    }
}

pub(super) fn restart(app: &App, matches: &ArgMatches, output: Output) -> Result<u8> {
    let values = |option| matches.get_many::<String>(option).into_iter().flatten();
    let mut launch = values("rerun").fold(Launch::restart(id(matches)), Launch::rerun);
    launch = values("leave-behind").fold(launch, Launch::leave_behind);
    for [old, new] in values("carry-over").collect::<Vec<_>>().as_chunks().0 {
        launch = launch.carry_over(*old, *new);
    }
    launch_and_report(app, launch, matches, output)
}

fn launch_and_report(
    app: &App,
    mut launch: Launch<Value>,
    matches: &ArgMatches,
    output: Output,
) -> Result<u8> {
    launch.request.options.accepts_changes = matches.get_flag("accept-changes");
    let starts_over = launch.request.options.afresh || !launch.request.options.reruns.is_empty();
    let stop = signals::stop_on_signal()?;
    let (running, id) = {
        #[cfg(feature = "serve")]
        let _lock = app.lock_for_manual_launch(&launch.request.subject, &stop)?;
        let running = Running::<Value>::spawn(app.clone(), launch.request, stop);
        let id = running.id()?;
        (running, id)
    };
    let Ended { execution, outcome } = progress::show_until(app, id, || running.join())?;
    try_to_print(output, execution.clone());
    let Err(error) = outcome else { return Ok(0) };
    if execution.status == Status::Stopped {
        tracing::info!("{}", advice::worded(&error));
        return Ok(exit_status(&error));
    }
    // A rival with another repository is found only when a step comes to the database that they share.
    let is_running = error.kind() == ErrorKind::AlreadyRunning;
    logging::error(&with_way_on(app, &error, &execution, starts_over));
    Ok(if is_running { exit_status(&error) } else { 1 })
}

/// The exit status is the job's, even if the report cannot be written.
fn try_to_print(output: Output, execution: Execution) {
    let execution = advice::in_error(execution);
    if let Err(error) = output.print(&execution, || report::summary(&execution)) {
        logging::error(error.message());
    }
}

/// `starts_over` says that the command has `--new` or `--rerun`, so that repeating it would not resume.
fn with_way_on(app: &App, error: &Error, execution: &Execution, starts_over: bool) -> String {
    let text = advice::worded(error);
    let repository = app.open_repository();
    let is_final = |key| {
        repository
            .as_ref()
            .is_ok_and(|open| open.is_settled(&execution.instance, key).unwrap_or(false))
    };
    let step_failed = execution.steps.iter().any(|step| {
        step.execution == execution.id && step.status == Status::Failed && !is_final(&step.name)
    });
    let resumes = app.job_named(&execution.job).is_ok_and(|job| job.restartable);
    if step_failed && resumes && error.kind() != ErrorKind::Changed {
        let command = match starts_over {
            true => format!("`restart {}`", execution.id),
            false => "the same command".to_owned(),
        };
        let text = text.trim_end_matches('.');
        format!("{text}. What was committed stays: mend the cause, and {command} resumes")
    } else {
        text
    }
}
