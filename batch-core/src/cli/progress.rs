//! Shows how the running steps get on, from what they have committed to the repository.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};

use super::logging;
use super::output::printable;
use crate::database::Database;
use crate::model::Stop;
use crate::threads::with_ticker;
use crate::{App, Repository, Result, Status, StepExecution};

const BAR_INTERVAL: Duration = Duration::from_millis(200);
const LOG_INTERVAL: Duration = Duration::from_secs(5);
/// More bars than this would not fit a terminal.
const MOST_BARS: usize = 16;
const BAR_LENGTH: f64 = 1000.0;

pub(super) fn show_until<T>(
    app: &App,
    execution: u64,
    wait: impl FnOnce() -> Result<T>,
) -> Result<T> {
    // Ends a look at a repository that does not answer.
    let ended = Stop::default();
    let location = app.repository_location()?.stopped_by(&ended);
    let wait = || {
        let outcome = wait();
        ended.request();
        outcome
    };
    let mut display =
        ProgressReporter { location, execution, repository: None, steps: HashMap::new() };
    let interval = if logging::bars().is_some() { BAR_INTERVAL } else { LOG_INTERVAL };
    // The job reports its own trouble with the repository.
    with_ticker(interval, move || drop(display.refresh()), wait)?
}

struct ProgressReporter {
    location: Database,
    execution: u64,
    repository: Option<Repository>,
    steps: HashMap<String, StepProgress>,
}

impl ProgressReporter {
    fn refresh(&mut self) -> Result<()> {
        let mut repository =
            self.repository.take().map_or_else(|| Repository::open(&self.location), Ok)?;
        repository.give_up_at_once();
        let mut running = self.repository.insert(repository).running_steps(self.execution)?;
        running.retain(|step| step.status == Status::Running);
        running.truncate(MOST_BARS);
        self.steps.retain(|name, _| running.iter().any(|step| step.name == *name));
        for step in &running {
            self.steps
                .entry(step.name.clone())
                .or_insert_with(|| StepProgress::new(step))
                .show(step);
        }
        Ok(())
    }
}

/// A step as it was when first seen, so that its rate leaves out earlier executions.
struct StepProgress {
    since: Instant,
    read: u64,
    share: Option<f64>,
    bar: Option<ProgressBar>,
}

impl StepProgress {
    fn new(step: &StepExecution) -> Self {
        let bar = logging::bars().map(|bars| {
            bars.add(ProgressBar::new(BAR_LENGTH as u64).with_prefix(printable(&step.name)))
        });
        Self { since: Instant::now(), read: step.counts.read, share: step.progress, bar }
    }

    fn show(&mut self, step: &StepExecution) {
        let (read, seconds) = (step.counts.read, self.since.elapsed().as_secs_f64());
        let count = if read == 0 { "running".into() } else { format!("{} read", HumanCount(read)) };
        let mut parts = vec![count];
        if read > self.read {
            let rate = ((read - self.read) as f64 / seconds).round();
            parts.push(format!("{}/s", HumanCount(rate as u64)));
        }
        if let Some(share) = step.progress {
            let gained = share - self.share.unwrap_or(0.0);
            let left = Duration::try_from_secs_f64(seconds * (1.0 - share) / gained).ok();
            parts.insert(0, format!("{:.0}%", share * 100.0));
            parts.extend(left.map(|left| format!("{} left", HumanDuration(left))));
        }
        let Some(bar) = &self.bar else {
            return tracing::info!("step {}: {}", step.name, parts.join(", "));
        };
        let template = if step.progress.is_some() {
            "{prefix} [{bar:24}] {wide_msg}"
        } else {
            "{prefix} {spinner} {wide_msg}"
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style.progress_chars("=> "));
        }
        bar.set_position((step.progress.unwrap_or(0.0) * BAR_LENGTH) as u64);
        bar.set_message(parts.join(", "));
        bar.tick();
    }
}

impl Drop for StepProgress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
