//! The commands that only read.

use std::io::{self, Write};

use clap::ArgMatches;
use serde::Serializer;
use serde::ser::SerializeSeq;
use serde_json::Value;

use super::output::{Output, printable, stream};
use super::{advice, id, report, text};
use crate::flow::JobDefinition;
use crate::flow::graph::{self, Graph};
use crate::model::{RawFile, summary};
use crate::parameters::Parameter;
use crate::{App, Error, HistoryFilter, Result, SkippedRecord};

pub(super) fn jobs(app: &App, output: Output) -> Result<()> {
    let usage = |parameter: &Parameter| match (parameter.required, parameter.flag) {
        (true, _) => format!("--{} {}", parameter.name, parameter.hint),
        (_, true) => format!("[--{}]", parameter.name),
        _ => format!("[--{} {}]", parameter.name, parameter.hint),
    };
    let entry = |job: &&JobDefinition| {
        let usage: Vec<_> = std::iter::once(job.name.to_owned())
            .chain((job.parameters)().iter().map(usage))
            .collect();
        let about = Some(summary(job.doc))
            .filter(|about| !about.is_empty())
            .map(|about| format!("    {about}\n"));
        format!("{}\n{}{}", usage.join(" "), about.unwrap_or_default(), next_fires(app, job))
    };
    output.print(&app.jobs.iter().map(|job| app.describe(job)).collect::<Vec<_>>(), || {
        app.jobs.iter().map(entry).collect()
    })
}

fn next_fires(app: &App, job: &JobDefinition) -> String {
    let line = |schedule: &Value| {
        let [cron, zone, next] =
            ["cron", "zone", "next_fire"].map(|key| schedule[key].as_str().unwrap_or("never"));
        format!("    next fire: {next} ({cron}, {zone})\n")
    };
    app.describe(job)["schedules"].as_array().into_iter().flatten().map(line).collect()
}

pub(super) fn graph(app: &App, matches: &ArgMatches, output: Output) -> Result<()> {
    let job = app.job_named(text(matches, "job").unwrap_or_default())?;
    let graph = Graph::of(job);
    output.print(&graph, || match text(matches, "format") {
        Some("mermaid") => graph.mermaid(),
        Some("dot") => graph.dot(),
        _ => graph::text(job),
    })
}

pub(super) fn history(app: &App, matches: &ArgMatches, output: Output) -> Result<()> {
    let limit = matches.get_one("limit").copied().unwrap_or(u32::MAX);
    let mut filter = HistoryFilter::default()
        .limit(limit)
        .before(matches.get_one("before").copied().unwrap_or(u64::MAX));
    filter = text(matches, "job").into_iter().fold(filter, HistoryFilter::job);
    filter = matches.get_one("status").copied().into_iter().fold(filter, HistoryFilter::status);
    let repository = app.repository_if_exists()?;
    let executions = match &repository {
        Some(repository) => repository.overviews(&filter)?,
        None => {
            tracing::warn!("there is no repository at {}", app.repository_location()?);
            Vec::new()
        }
    };
    match (executions.last(), text(matches, "job")) {
        // A job that has left the program may still have a history, but a mistyped name has none.
        (None, Some(job)) if app.jobs.iter().all(|known| known.name != job) => {
            app.job_named(job).map(drop)?
        }
        (Some(last), _) if executions.len() == limit as usize => {
            tracing::info!("for earlier executions, add --before {}", last.execution.id)
        }
        _ => {}
    }
    // Only JSON has the steps, of which there can be thousands.
    let with_steps = repository.filter(|_| output.json).map(|found| found.history(&filter));
    let with_steps = with_steps.transpose()?.into_iter().flatten().map(advice::in_error);
    output.print(&Vec::from_iter(with_steps), || report::history(&executions))
}

pub(super) fn show(app: &App, matches: &ArgMatches, output: Output) -> Result<()> {
    let execution = advice::in_error(app.open_repository()?.execution(id(matches))?);
    output.print(&execution, || report::details(&execution))
}

pub(super) fn skips(app: &App, matches: &ArgMatches, output: Output) -> Result<()> {
    let repository = app.open_repository()?;
    let execution = repository.execution(id(matches))?;
    let wanted = text(matches, "step");
    let is_wanted = |step: &&crate::StepExecution| {
        wanted.is_none_or(|name| crate::repository::is_named(&step.name, &step.site, name))
    };
    let steps: std::collections::HashSet<_> =
        execution.steps.iter().filter(is_wanted).map(|step| &step.name).collect();
    if let (Some(name), true) = (wanted, steps.is_empty()) {
        return Err(Error::usage(format!(
            "execution {} has no step `{name}`. `show` lists its steps",
            execution.id
        )));
    }
    let records = repository.skips(&execution).filter(|record| {
        wanted.is_none() || record.as_ref().map_or(true, |record| steps.contains(&record.step))
    });
    let records = records.map(|record| record.map_err(io::Error::other));
    stream(|out| match (matches.get_flag("raw"), output.json) {
        (true, _) => print_raw(records, out),
        (_, true) => print_json(records, out),
        _ => print_text(records, out),
    })
}

fn print_text(
    mut records: impl Iterator<Item = io::Result<SkippedRecord>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    records.try_for_each(|record| {
        let record = record?;
        let SkippedRecord { step, stage, place, error, .. } = &record;
        let raw = record.text().replace('\n', "\n    ");
        writeln!(
            out,
            "{}",
            printable(format!("{place} ({step}, {stage}): {error}\n    {raw}").trim_end())
        )
    })
}

fn print_json(
    records: impl Iterator<Item = io::Result<SkippedRecord>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::pretty(&mut *out);
    let mut list = serializer.serialize_seq(None)?;
    for record in records {
        list.serialize_element(&record?)?;
    }
    list.end()?;
    writeln!(out)
}

fn print_raw(
    records: impl Iterator<Item = io::Result<SkippedRecord>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut file = RawFile::default();
    for record in records {
        let bytes = file
            .next(record?)
            .map_err(|error| io::Error::other(error.advise("Choose one step with --step")))?;
        out.write_all(&bytes)?;
    }
    out.write_all(file.closing().as_bytes())
}
