//! Small services to the body that `#[job]` has rewritten.

use std::any::Any;
use std::fmt;

use crate::flow::{Element, Flow, JobResult, Unit};
use crate::functions::checks::StepOrJob;
use crate::{Error, Result};

/// What a body calls at one site. It is implemented at the call, where the name has its meaning.
pub trait CallAt<const SITE: usize> {
    /// The callee's definition.
    const UNIT: Unit;
    /// The callee's [`StepOrJob::NESTING`].
    const NESTING: ();

    /// Applies [`check_function`] to the callee.
    fn check() -> Result<()>;
}

/// Refuses a name whose type is a step's, but whose function is another: a plain function hides only
/// the function of an imported step. No bound can say that two functions are the same.
pub fn check_function<S: StepOrJob>(function: &dyn Any, name: &str) -> Result<()> {
    if function.type_id() == S::function() {
        return Ok(());
    }
    Err(Error::new(format!(
        "the job calls `{name}`, which there is a plain function that hides a step of that name. Mark \
         the function `#[step]`, or rename it"
    )))
}

/// [`Flow::rounds`], in a type that does not have rustc report an unfit element a second time.
pub fn rounds<'a, I: Iterator<Item: Element> + 'a>(
    flow: &'a Flow,
    site: usize,
    list: I,
) -> Box<dyn Iterator<Item = (Flow, I::Item)> + 'a> {
    Box::new(flow.rounds(site, list))
}

/// `T`, in enough tokens to span those of the user.
pub type Same<T> = T;

/// The last parameter of a job's function. A job is launched as `name::with(…)`.
#[derive(Debug)]
pub enum CalledOnlyByAJob {}

/// What a body completes with. A `return` within a macro lacks this, so it can only fail the job.
pub struct ReturnedOutsideMacros<T>(T);

impl<T> ReturnedOutsideMacros<T> {
    /// Wraps the body's outcome. Without a public constructor, rustc does not advise the user to.
    pub fn wrap(outcome: JobResult<T>) -> JobResult<Self> {
        outcome.map(Self)
    }

    /// The job's result.
    pub fn into_inner(self) -> T {
        self.0
    }
}

/// An attribute on the job may log its result.
impl<T: fmt::Debug> fmt::Debug for ReturnedOutsideMacros<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A step's type has a function of the step's name. This is found for any other name.
pub struct Renamed;

impl Renamed {
    /// Takes precedence over [`Named::or_if_renamed`].
    pub fn or_if_renamed<F>(self, with: F) -> F {
        with
    }
}

/// Keeps the function that was found.
pub trait Named: Sized {
    /// Itself.
    fn or_if_renamed<F>(self, _with: F) -> Self {
        self
    }
}

impl<F> Named for F {}

/// Gives the closure of a mistaken `partition` the type of its parameter.
pub fn sketch_partition<X, R>(_list: impl IntoIterator<Item = X>, _call: impl FnMut(&X) -> R) {}
