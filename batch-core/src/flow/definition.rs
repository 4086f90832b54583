//! What `#[job]` says about a function, and the calls that its body makes.

use std::marker::PhantomData;

use serde_json::Value;

use super::{Flow, JobResult};
use crate::Result;
use crate::item::Stored;
use crate::listener::Listener;
use crate::model::Arguments;
use crate::parameters::Parameter;
use crate::step::StepDefinition;

/// The type that `#[job]` adds beside a function.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    note = "a job is a function marked `#[job]`"
)]
pub trait Job: 'static {
    /// What it returns when it completes.
    type Output: Stored;

    #[doc(hidden)]
    const JOB: &'static JobDefinition;

    #[doc(hidden)]
    #[cfg(feature = "serve")]
    fn trigger() -> Option<super::Trigger> {
        None
    }
}

/// A job, as static data.
pub struct JobDefinition {
    /// The stored name, in kebab case.
    pub name: &'static str,
    /// The function's module path and name.
    pub path: &'static str,
    /// The function's doc comment.
    pub doc: &'static str,
    /// Whether an unfinished instance may resume.
    pub restartable: bool,
    /// Describes its parameters.
    pub parameters: fn() -> Vec<Parameter>,
    /// Makes its listeners.
    pub listeners: fn() -> Vec<Listener>,
    /// Every call in the body, in source order.
    pub sites: &'static [Site],
    /// The body's shape.
    pub nodes: &'static [Node],
    /// Runs the body.
    pub run: fn(&Flow, &Arguments) -> JobResult<Value>,
}

impl JobDefinition {
    /// The step at a site such as `child/load#2`, and its listeners with those of the jobs around it.
    pub(crate) fn step_at(&self, site: &str) -> Option<(&'static StepDefinition, Vec<Listener>)> {
        let (first, rest) = site.split_once('/').unwrap_or((site, ""));
        let index = (0..self.sites.len()).find(|index| self.site_name(*index) == first)?;
        let (step, inner) = match self.sites[index].unit {
            Unit::Step(step) => (step, (step.listeners)()),
            Unit::Job(job) => job.step_at(rest)?,
            Unit::Pause => return None,
        };
        Some((step, [(self.listeners)(), inner].concat()))
    }

    /// The site's stored name: `load`, or `load#2` for the second call of that name.
    pub(crate) fn site_name(&self, site: usize) -> String {
        let name = self.sites[site].unit.name();
        match self.sites[..site].iter().filter(|earlier| earlier.unit.name() == name).count() {
            0 => name.to_owned(),
            earlier => format!("{name}#{}", earlier + 1),
        }
    }
}

/// What a body can call.
#[derive(Clone, Copy)]
pub enum Unit {
    /// A step.
    Step(&'static StepDefinition),
    /// A nested job.
    Job(&'static JobDefinition),
    /// `pause()`.
    Pause,
}

impl Unit {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Step(step) => step.name,
            Self::Job(job) => job.name,
            Self::Pause => "pause",
        }
    }

    /// This unit and all that it can call, at any depth.
    pub(crate) fn with_nested(self) -> Vec<Self> {
        let sites = if let Self::Job(job) = self { job.sites } else { &[] };
        std::iter::once(self).chain(sites.iter().flat_map(|site| site.unit.with_nested())).collect()
    }

    /// The steps that a `partition` calls directly, in this job or in one within it.
    pub(crate) fn partitioned_steps(self) -> Vec<&'static StepDefinition> {
        let mut steps = Vec::new();
        for unit in self.with_nested() {
            let Self::Job(job) = unit else { continue };
            for node in Node::flatten(job.nodes) {
                if let Node::Partition { site, .. } = node
                    && let Self::Step(step) = job.sites[*site].unit
                {
                    steps.push(step);
                }
            }
        }
        steps
    }
}

/// One call in a body.
pub struct Site {
    /// What it calls.
    pub unit: Unit,
    /// The source text of its arguments.
    pub text: &'static str,
    /// Every route from here ends in failure.
    pub failing: bool,
    /// A pattern or a condition looks at its outcome, so a failure goes on to the next node.
    pub handled: bool,
}

/// A part of a body. Falling off the end of a job's nodes is `End`.
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum Node {
    /// The call at this site. A call whose failure is handled is followed by a `Branch`.
    Call { site: usize },
    /// An `if` or `match`, with the source text of what it looks at.
    Branch { subject: &'static str, arms: &'static [Arm] },
    /// A `for`, with the source text of its list.
    Each { list: &'static str, body: &'static [Node] },
    /// Calls side by side.
    Split { sites: &'static [usize] },
    /// One call for each element of a list, side by side.
    Partition { site: usize, list: &'static str },
    /// Leaves an `Each`; depth 0 is the innermost.
    Break { depth: usize },
    /// Goes to the next round of an `Each`.
    Continue { depth: usize },
    /// The job completes.
    End,
    /// The job fails.
    Fail,
}

impl Node {
    /// These nodes and all within them, in source order.
    pub(crate) fn flatten(nodes: &[Self]) -> Vec<&Self> {
        let within = |node: &Self| match *node {
            Self::Branch { arms, .. } => {
                arms.iter().flat_map(|it| Self::flatten(it.nodes)).collect()
            }
            Self::Each { body, .. } => Self::flatten(body),
            _ => Vec::new(),
        };
        nodes.iter().flat_map(|node| std::iter::once(node).chain(within(node))).collect()
    }

    /// The calls that it makes itself, not those of the nodes within it.
    pub(crate) fn sites(&self) -> &[usize] {
        match self {
            Self::Call { site } | Self::Partition { site, .. } => std::slice::from_ref(site),
            Self::Split { sites } => sites,
            _ => &[],
        }
    }
}

/// One way out of a [`Node::Branch`].
pub struct Arm {
    /// `yes`, `no`, or the pattern's text.
    pub label: &'static str,
    /// What it does.
    pub nodes: &'static [Node],
}

/// A step or job with its arguments, made by `name::with(…)`. `T` is what it returns.
#[must_use = "a call does nothing until it is launched"]
pub struct Call<T> {
    pub(crate) unit: Unit,
    pub(crate) arguments: Result<Arguments>,
    output: PhantomData<fn() -> T>,
}

impl<T> Call<T> {
    #[doc(hidden)]
    pub fn new(unit: Unit, arguments: Result<Arguments>) -> Self {
        Self { unit, arguments, output: PhantomData }
    }

    pub(crate) fn erase(self) -> Call<Value> {
        Call::new(self.unit, self.arguments)
    }
}

impl<T: Stored> Call<T> {
    /// A method, so that a result of the wrong type is reported as that, not as a wrong argument.
    #[doc(hidden)]
    pub fn run_at(self, flow: &Flow, site: usize) -> JobResult<T> {
        flow.call(site, self)
    }
}

impl<T> Clone for Call<T> {
    fn clone(&self) -> Self {
        Self::new(self.unit, self.arguments.clone())
    }
}
