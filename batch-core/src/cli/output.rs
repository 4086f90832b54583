//! Standard output.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` if JSON was asked for, and otherwise the text.
    pub fn print(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let text = match self.json {
            true => serde_json::to_string_pretty(value).map_err(Error::new)? + "\n",
            false => printable(&text()),
        };
        stream(|out| out.write_all(text.as_bytes()))
    }

    pub fn done(self, key: &str, execution: u64, what: &str) -> Result<()> {
        self.print(&serde_json::json!({ key: execution }), || {
            format!("execution {execution} {what}\n")
        })
    }
}

/// A reader that has seen enough, such as `head`, is no error.
pub(super) fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Keeps text from a record or an error from steering the terminal.
pub(super) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && !matches!(character, '\n' | '\t') {
            true => safe.extend(character.escape_default()),
            false => safe.push(character),
        }
    }
    safe
}
