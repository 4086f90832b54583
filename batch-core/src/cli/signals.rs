use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::Result;
use crate::model::Stop;

/// A stop that SIGINT and SIGTERM request. A second signal ends the process at once, as a crash would.
pub(crate) fn stop_on_signal() -> Result<Stop> {
    let stop = Stop::default();
    // Not the stop's own flag, which the `stop` command sets too.
    let signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, signalled.clone())?;
        flag::register(signal, signalled.clone())?;
        flag::register(signal, stop.flag())?;
    }
    // A limit on file size is to fail the write, as a full disk does, rather than kill the process.
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(stop)
}
