//! The wiring mistakes that the compiler cannot see, found before anything runs.

use std::collections::HashMap;

use super::App;
use crate::connectors::check_placeholders;
use crate::flow::Unit;
use crate::step::StepDefinition;
use crate::{Error, Result};

impl App {
    /// Refuses two jobs, or two steps of one job, that would share a stored name.
    pub(crate) fn check_names(&self) -> Result<()> {
        let jobs = self.jobs.iter().map(|job| Unit::Job(job));
        distinct(jobs.clone())?;
        jobs.flat_map(Unit::with_nested).try_for_each(check_callees)
    }

    /// Refuses a launch that would get stuck at a step for want of a resource, a database or a field.
    pub(crate) fn check_launch(&self, unit: Unit) -> Result<()> {
        self.check_names()?;
        let jobs = self.jobs.iter().map(|job| Unit::Job(job));
        distinct(jobs.chain(matches!(unit, Unit::Job(_)).then_some(unit)))?;
        for unit in unit.with_nested() {
            check_callees(unit)?;
            // A test's stand-ins need less than the stages they replace.
            if let Unit::Step(step) = unit
                && !self.setup.hooks_by_step.contains_key(step.path)
            {
                self.check_needs(step)
                    .map_err(|error| error.context(format_args!("step `{}`", step.name)))?;
            }
        }
        if self.setup.dispatcher.is_some() {
            for step in unit.partitioned_steps() {
                self.shared_database(step)?;
            }
        }
        Ok(())
    }

    fn check_needs(&self, step: &StepDefinition) -> Result<()> {
        let services = &self.setup.services;
        step.database.map(|name| services.database(name)).transpose()?;
        let outline = (step.outline)();
        if let Some(statement) = outline.statement {
            check_placeholders(statement, &outline.stages)?;
        }
        let mut needs =
            outline.stages.iter().chain([&outline.own]).flat_map(|stage| &stage.resources);
        match needs.find(|(id, _)| !services.resources.contains_key(id)) {
            Some((_, name)) => Err(crate::item::missing_resource(name)),
            None => Ok(()),
        }
    }
}

fn check_callees(unit: Unit) -> Result<()> {
    let Unit::Job(job) = unit else { return Ok(()) };
    distinct(job.sites.iter().map(|site| site.unit))
        .map_err(|error| error.context(format_args!("job `{}`", job.name)))
}

fn distinct(units: impl Iterator<Item = Unit>) -> Result<()> {
    let mut paths = HashMap::new();
    for unit in units {
        let (name, path) = match unit {
            Unit::Step(step) => (step.name, step.path),
            Unit::Job(job) => (job.name, job.path),
            Unit::Pause => (unit.name(), "pause()"),
        };
        if let Some(other) = paths.insert(name, path).filter(|other| *other != path) {
            return Err(Error::new(format!(
                "`{other}` and `{path}` would both be stored as `{name}`. Rename one, or give its attribute a `name = \"…\"`"
            )));
        }
    }
    Ok(())
}
