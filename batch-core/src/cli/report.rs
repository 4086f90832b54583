//! Executions as text.

use jiff::Timestamp;

use crate::model::{Arguments, duration, given_as_text};
use crate::repository::Overview;
use crate::{Counts, Execution, Status};

/// The steps' table under one line about the execution.
pub(super) fn summary(execution: &Execution) -> String {
    let took = duration(execution.status, execution.started_at, execution.ended_at)
        .map(|took| format!(" in {took}"))
        .unwrap_or_default();
    let warnings: String =
        execution.warnings.iter().map(|warning| format!("warning: {warning}\n")).collect();
    format!(
        "{} {}{took} (execution {})\n{}{warnings}",
        execution.job,
        execution.status,
        execution.id,
        steps(execution)
    )
}

pub(super) fn details(execution: &Execution) -> String {
    let mut text = summary(execution);
    text += &format!("\nstarted: {}\n", time(execution.started_at));
    if !execution.parameters.is_empty() {
        text += &format!("parameters: {}\n", parameters(&execution.parameters));
    }
    for step in &execution.steps {
        let told = |error: &&String| {
            execution
                .error
                .as_ref()
                .is_none_or(|whole| !whole.contains(&format!("`{}`: {error}", step.name)))
        };
        text.extend(
            step.error
                .iter()
                .filter(told)
                .filter(|_| step.status == Status::Failed)
                .map(|error| format!("step `{}` failed: {error}\n", step.name)),
        );
    }
    text.extend(execution.error.iter().map(|error| format!("error: {error}\n")));
    text
}

fn steps(execution: &Execution) -> String {
    let numbers = |counts: Counts| {
        [counts.read, counts.written, counts.filtered, counts.skipped]
            .map(|count| count.to_string())
    };
    let mut rows = Vec::new();
    for step in &execution.steps {
        let took = if step.execution == execution.id {
            duration(step.status, step.started_at, step.ended_at)
        } else {
            Some("earlier".into())
        };
        let counts = if step.counts.read > 0 { numbers(step.counts) } else { Default::default() };
        rows.push(
            [
                vec![step.name.clone(), step.status.to_string()],
                counts.into(),
                vec![took.unwrap_or_default()],
            ]
            .concat(),
        );
    }
    if execution.steps.iter().filter(|step| step.counts.read > 0).count() > 1 {
        rows.push(
            [vec!["total".into(), String::new()], numbers(execution.counts()).into()].concat(),
        );
    }
    if rows.is_empty() {
        String::new()
    } else {
        table(&["step", "status", ">read", ">written", ">filtered", ">skipped", ">time"], rows)
    }
}

pub(super) fn history(executions: &[Overview]) -> String {
    let row = |Overview { execution, written, skipped }: &Overview| {
        vec![
            execution.id.to_string(),
            execution.job.clone(),
            execution.status.to_string(),
            time(execution.started_at),
            duration(execution.status, execution.started_at, execution.ended_at)
                .unwrap_or_default(),
            written.to_string(),
            skipped.to_string(),
            parameters(&execution.parameters),
        ]
    };
    table(
        &[">id", "job", "status", "started", ">time", ">written", ">skipped", "parameters"],
        executions.iter().map(row).collect(),
    )
}

/// A heading that starts with `>` is aligned to the right.
pub(super) fn table(headings: &[&str], rows: Vec<Vec<String>>) -> String {
    let top = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
    let rows = [vec![top], rows].concat();
    let width = |column| {
        rows.iter()
            .filter_map(|row: &Vec<String>| row.get(column))
            .map(|cell: &String| cell.chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..headings.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cell = |((cell, heading), width): ((&String, &&str), &usize)| {
            let padding = " ".repeat(width - cell.chars().count());
            if heading.starts_with('>') { padding + cell } else { format!("{cell}{padding}") }
        };
        format!(
            "{}\n",
            row.iter()
                .zip(headings)
                .zip(&widths)
                .map(cell)
                .collect::<Vec<_>>()
                .join("  ")
                .trim_end()
        )
    };
    rows.iter().map(line).collect()
}

fn parameters(parameters: &Arguments) -> String {
    let given = given_as_text(parameters).map(|(name, text)| format!("{name}={text}"));
    given.collect::<Vec<_>>().join(" ")
}

pub(crate) fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}
