//! Standard error: log lines, written around the progress bars.

use std::fmt;
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;

use indicatif::MultiProgress;
use tracing::{Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use super::output::printable;

struct Settings {
    json: bool,
    bars: Option<MultiProgress>,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

/// Leaves alone a subscriber that the program has set itself.
pub(super) fn start(json: bool, quiet: bool) {
    let draws = !json && !quiet && std::io::stderr().is_terminal();
    SETTINGS.get_or_init(|| Settings { json, bars: draws.then(MultiProgress::new) });
    let level = if quiet { Level::WARN } else { Level::INFO };
    let builder = tracing_subscriber::fmt()
        .with_max_level(level)
        .log_internal_errors(false)
        // Another crate in the program may turn on the feature that makes colours the default.
        .with_ansi(false)
        .with_writer(|| Stderr);
    let _ = match json {
        true => builder.json().flatten_event(true).with_current_span(false).try_init(),
        false => builder.event_format(Line).try_init(),
    };
}

/// Where to draw progress bars, if on a terminal.
pub(super) fn bars() -> Option<&'static MultiProgress> {
    SETTINGS.get()?.bars.as_ref()
}

/// Reports the error that the program ends with.
pub(super) fn error(error: &str) {
    if SETTINGS.get().is_some_and(|settings| settings.json) {
        tracing::error!("{error}");
    } else {
        let _ = Stderr.write_all(printable(&format!("error: {error}\n")).as_bytes());
    }
}

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let write = || std::io::stderr().write_all(line).map(|()| line.len());
        bars().map_or_else(write, |bars| bars.suspend(write))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The time, the level and the message. Messages name their own step, so spans are left out.
struct Line;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Line
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &tracing::Event<'_>,
    ) -> fmt::Result {
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        let message = printable(&message).replace('\n', "\n    ");
        writeln!(writer, "{:.3} {:5} {message}", jiff::Timestamp::now(), event.metadata().level())
    }
}
