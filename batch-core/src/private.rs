//! What the macros' code refers to. Nothing here is public API.

pub use crate::executor::StepRun;
pub use crate::flow::{Arm, Call, Flow, Job, JobDefinition, Node, Site, Unit, refuse_stray_call};
#[cfg(feature = "serve")]
pub use crate::flow::{Trigger, from_fire, may_be_absent};
pub use crate::functions::arguments::{ByValue, ItemOf, Lends, NoPath, PathProbe, Resource};
pub use crate::functions::asynchronous::Awaitable;
pub use crate::functions::calls::body::{
    CallAt, CalledOnlyByAJob, Named, Renamed, ReturnedOutsideMacros, Same, check_function, rounds,
    sketch_partition,
};
pub use crate::functions::calls::{Threads, absent, arguments, encode_argument, lend, stages};
pub use crate::functions::checks::{PlainFunction, StepOrJob};
pub use crate::functions::iterated::{Items, Iterated, Iterates, items};
pub use crate::functions::next_item::{NextItem, ReadsNext};
pub use crate::functions::paged::{Paged, ReadsPages, page};
pub use crate::functions::processor::{push, push_all};
pub use crate::functions::returned::{
    Fallible, Otherwise, Polled, Probe, Returned, Round, is_optional,
};
pub use crate::functions::writer::{Overlaps, WriterFn, Writes, each, written};
pub use crate::functions::{Called, Function, Next, checks};
pub use crate::item::{
    ConcurrentProcessor, Context, Description, Effects, Output, Processor, recovery,
};
pub use crate::listener::Listener;
pub use crate::model::{Arguments, argument, encode};
pub use crate::parameters::{Parameter, validate};
pub use crate::pipeline::{ChunkStep, Once};
pub use crate::policy::RetryRule;
pub use crate::step::{Outline, Step, StepDefinition};
pub use crate::{Counts, Error, JobResult, Result};
pub use batch_macros::unpack;
