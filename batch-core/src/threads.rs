//! Running work side by side.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{Builder, Scope, ScopedJoinHandle};

/// User code runs on these threads, and gets as much stack as it would on the main one.
const STACK: usize = 8 << 20;

/// A panic in user code fails its step, so what it left behind a lock needs no guarding.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

pub(crate) fn builder(name: &str) -> Builder {
    Builder::new().name(name.to_owned()).stack_size(STACK)
}

/// Starts a scoped thread within the current `tracing` span.
pub(crate) fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: &str,
    work: impl FnOnce() -> T + Send + 'scope,
) -> std::io::Result<ScopedJoinHandle<'scope, T>> {
    let span = tracing::Span::current();
    builder(name).spawn_scoped(scope, move || span.in_scope(work))
}

/// Maps the inputs on up to `threads` threads, this one included. The outputs keep their order.
pub(crate) fn in_parallel<In, Out: Send>(
    inputs: impl Iterator<Item = In> + Send,
    threads: usize,
    work: impl Fn(In) -> Out + Sync,
) -> Vec<Out> {
    let inputs = Mutex::new(inputs.fuse().enumerate());
    let next = || locked(&inputs).next();
    let drain =
        || std::iter::from_fn(next).map(|(index, input)| (index, work(input))).collect::<Vec<_>>();
    let mut outputs = std::thread::scope(|scope| {
        // If the system has no more threads to give, those that did start do the work.
        let others: Vec<_> =
            (1..threads).map_while(|_| spawn(scope, "batch-worker", drain).ok()).collect();
        let mut outputs = drain();
        for other in others {
            outputs.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outputs
    });
    outputs.sort_unstable_by_key(|(index, _)| *index);
    outputs.into_iter().map(|(_, output)| output).collect()
}

/// Runs `work`, and calls `tick` on another thread at each `interval` until it returns.
pub(crate) fn with_ticker<T>(
    interval: std::time::Duration,
    mut tick: impl FnMut() + Send,
    work: impl FnOnce() -> T,
) -> std::io::Result<T> {
    let (running, ended) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        spawn(scope, "batch-ticker", move || {
            while ended.recv_timeout(interval) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                tick();
            }
        })?;
        let _running = running;
        Ok(work())
    })
}
