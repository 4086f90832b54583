//! The macros of `batch-core`. Depend on that crate, which re-exports them and has the examples:
//! the code that they generate works only with the same version of it.
//!
//! | macro | makes |
//! | --- | --- |
//! | [`#[job]`](macro@job) | a function that calls steps into a job |
//! | [`#[step]`](macro@step) | a function into a chunk step or a tasklet |
//! | [`#[reader]`](macro@reader), [`#[processor]`](macro@processor), [`#[writer]`](macro@writer) | a function into a part of a chunk step |
//! | [`#[derive(FixedLayout)]`](derive@FixedLayout) | a type into a line of a fixed-width file |
//! | `schedule!` | a cron pattern into a `Schedule`; `batch-core`'s feature `serve` turns it on |
//!
//! Each reads a function, checks what syntax can tell, and emits thin calls into `batch-core`.
//! Whatever depends on types is left to rustc, through assertions that carry the user's spans.

mod callable;
mod conditional;
mod fixed_layout;
mod function;
mod half_typed;
mod injected;
mod item;
mod job;
mod options;
mod paths;
#[cfg(feature = "schedule")]
mod schedule;
mod step;
mod types;

use proc_macro::TokenStream;

/// Makes a function a source of items, used as `read(name::with(configuration…))`.
///
/// | the function | a restart |
/// | --- | --- |
/// | returns an iterator or a collection | calls it again, passes over the committed items and checks that they are the same |
/// | takes `#[state]`, returns the next item or `None` | gives it the state of the last commit |
/// | is `paged`, takes `#[state]`, returns the next page | fetches a half-read page again and checks its committed part |
///
/// Each may return a `Result`, and may be `async` with the `tokio` feature. The option `pure` lets
/// it read ahead of the commits, on another thread.
#[proc_macro_attribute]
pub fn reader(options: TokenStream, function: TokenStream) -> TokenStream {
    item::expand("reader", options.into(), function.into()).into()
}

/// Makes a function a stage that changes items, used as `.process(name::with(configuration…))`.
///
/// It takes `T` or `&T`, and returns `U` or `Option<U>`, bare or in a `Result`. `None` filters the item.
///
/// | option | means |
/// | --- | --- |
/// | `pure` | it has no side effects and does not read what the step writes, so it may run ahead, on several threads |
/// | `flat` | it returns several items, as a collection or an iterator |
#[proc_macro_attribute]
pub fn processor(options: TokenStream, function: TokenStream) -> TokenStream {
    item::expand("processor", options.into(), function.into()).into()
}

/// Makes a function a destination for items, used as `.write(name::with(configuration…))`.
///
/// It takes the chunk as `&[T]`, or one item as `&T`. What it writes through a `&Transaction`
/// parameter is written exactly once. Otherwise a crash repeats at most one call. The option
/// `idempotent` says that repeating a call does no harm, which allows `skip` and `retry`.
#[proc_macro_attribute]
pub fn writer(options: TokenStream, function: TokenStream) -> TokenStream {
    item::expand("writer", options.into(), function.into()).into()
}

/// Makes a function a step that a job can call: a chunk step if it returns `impl ChunkStep`, and a
/// tasklet otherwise.
///
/// | option | means |
/// | --- | --- |
/// | `chunk = 500` | items a commit; any `usize` expression, which may use the parameters. Default 1000 |
/// | `database = "name"` | the step's database, if not the default one |
/// | `name = "name"` | the name under which it is stored, if not the function's |
/// | `rerun` | it runs again on every restart |
/// | `at_least_once` | it may write to foreign tables, where a crash can repeat rows |
/// | `start_limit = 3` | how often one instance may start it |
/// | `retry(3, when!(_))` | repeats a tasklet that failed; may be given several times |
/// | `listener = function` | hears the step's events; may be given several times |
///
/// Its arguments are stored, and a restart refuses other ones unless they are marked `#[tunable]`.
#[proc_macro_attribute]
pub fn step(options: TokenStream, function: TokenStream) -> TokenStream {
    step::expand(options.into(), function.into()).into()
}

/// Makes a function a job, whose body calls steps and whose parameters are its command line.
///
/// | option | means |
/// | --- | --- |
/// | `name = "name"` | the name under which it is run and stored, if not the function's |
/// | `restartable = false` | an instance that failed is not resumed |
/// | `listener = function` | hears the job's events; may be given several times |
/// | `schedule = "0 30 2 * * *"` | when `serve` runs it; goes with `zone` and `catch_up`, as in `schedule!`. Needs the `serve` feature |
///
/// A parameter may have a doc comment, and `#[param(identifying = false, default = …, validate = …)]`.
/// In a scheduled job, `#[param(from_fire = Fire::date)]` gives it its value by any function of the `Fire`.
/// A restart runs the body again, with finished steps answering from the repository.
#[proc_macro_attribute]
pub fn job(options: TokenStream, function: TokenStream) -> TokenStream {
    job::expand(options.into(), function.into()).into()
}

/// The second half of the attributes above.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn unpack(_: TokenStream, packed: TokenStream) -> TokenStream {
    function::unpack(packed.into()).into()
}

/// A `Schedule` that is checked at compile time: `schedule!("0 30 2 * * *", zone = "Europe/Berlin")`.
///
/// | option | means |
/// | --- | --- |
/// | `zone = "Europe/Berlin"` | the time zone whose clock the pattern reads. Default `UTC` |
/// | `catch_up = "all"` | which missed fires are made up for: `all` (the default), `latest` or `none` |
#[cfg(feature = "schedule")]
#[proc_macro]
pub fn schedule(input: TokenStream) -> TokenStream {
    schedule::expand(input.into()).into()
}

/// Declares where a type's values are in a fixed-width line; see the trait of the same name.
#[proc_macro_derive(FixedLayout, attributes(fixed))]
pub fn fixed_layout(input: TokenStream) -> TokenStream {
    fixed_layout::derive(&syn::parse_macro_input!(input)).into()
}
