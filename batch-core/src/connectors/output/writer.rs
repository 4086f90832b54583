//! Joins a format to the store: which text goes into which file.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::append::keep_existing;
use super::encoded::{self, Encoded};
use super::formats::Format;
use super::options::{Options, Output};
use super::store::{Destination, OutputMode, OutputPosition, StagedOutput};
use crate::format::compression::is_compressed;
use crate::format::{BYTE_ORDER_MARK, Encoder, Framing, TextStyle, Written};
use crate::item::recovery::RollsBack;
use crate::item::{Context, Description, Fault, Prepared, Preparer, Writer};
use crate::{Action, Error, ErrorKind, RecordError, Result};

/// How far a file writer has come. Its size does not depend on the number of items or files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputCheckpoint {
    shape: OutputMode,
    encoding: String,
    #[serde(flatten)]
    store: OutputPosition,
    #[serde(flatten)]
    content: Content,
}

/// What is known of the file that is being written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Content {
    items: u64,
    total: i64,
    /// The encoder's.
    #[serde(rename = "memory")]
    state: Arc<[String]>,
}

/// A writer that has been opened.
pub(super) struct Session {
    store: StagedOutput,
    style: TextStyle,
    items_per_file: u64,
    content: Content,
    savepoints: Vec<(OutputPosition, Content)>,
    culprit: Option<usize>,
    /// After a failed write or sync nobody knows what is on disk, so no checkpoint may follow.
    broken: Option<Error>,
}

impl<F: Format + Encoder<T>, T> Writer<T> for Output<'_, F, T> {
    type Error = RecordError;
    type Checkpoint = OutputCheckpoint;
    type Recovery = RollsBack;

    const TRANSPARENT: bool = true;

    fn open(&mut self, from: Option<OutputCheckpoint>, context: &Context<'_>) -> Result<()> {
        self.session = None;
        let options = &self.options;
        let file = context.file(&options.path)?;
        let (shape, items_per_file) = options.shape()?;
        let style = TextStyle::new(options.encoding.as_deref(), options.crlf)?;
        let encoding = style.encoding_name();
        if from.as_ref().is_some_and(|from| from.shape != shape || from.encoding != encoding) {
            return Err(Error::changed(format!(
                "{}: this output was begun with another encoding, or another choice of `append`, \
                 `roll_over` and `file_per_item`",
                options.path.display()
            ))
            .suggest("change that back", [])
            .suggest("write it all again", [Action::RERUN]));
        }
        self.format.serve(&context.scope.services.plugins.formats);
        if shape != OutputMode::PerItem {
            options.prepare(&mut self.format, &options.path)?;
        }
        let (mark, content) = from.map(|from| (from.store, from.content)).unzip();
        let destination = Destination::new(&file, shape)?;
        let store = StagedOutput::open(destination, options.in_place, mark, context)?;
        self.session = Some(Session {
            store,
            style,
            items_per_file,
            content: content.unwrap_or_default(),
            savepoints: Vec::new(),
            culprit: None,
            broken: None,
        });
        Ok(())
    }

    fn write(&mut self, items: &[T], context: &Context<'_>) -> Written {
        with(&mut self.session, |session| {
            if context.may_be_undone() && session.savepoints.is_empty() {
                return Err(Error::new(
                    "a writer that wraps this file writer does not pass `savepoint`, `release` and \
                     `roll_back` on, so `skip` and `retry` would write items twice. Pass all three on",
                ));
            }
            session.culprit = None;
            for (index, item) in items.iter().enumerate() {
                match session.put(item, &mut self.format, &self.options) {
                    Ok(()) => {}
                    Err(Fault::Fatal(error)) => return Err(error),
                    Err(fault) => {
                        session.culprit = Some(index);
                        return Ok(Err(fault));
                    }
                }
            }
            Ok(Ok(()))
        })?
    }

    fn preparer(&self) -> Option<Preparer<T>>
    where
        T: 'static,
    {
        let is_one_text = |session: &&Session| {
            session.items_per_file == u64::MAX && self.options.amount_of.is_none()
        };
        self.session
            .as_ref()
            .filter(is_one_text)
            .map(|session| encoded::preparer(self.format.clone(), session.style))
    }

    fn write_prepared(
        &mut self,
        items: &[T],
        prepared: &Prepared,
        first: usize,
        context: &Context<'_>,
    ) -> Written {
        let is_written = with(&mut self.session, |session| {
            let encoded =
                prepared.downcast_ref::<Encoded>().filter(|it| it.state == *session.content.state);
            let (Some(encoded), Some(text)) = (encoded, session.store.text()) else {
                return Ok(false);
            };
            text.buffer.extend_from_slice(encoded.text_of(first..first + items.len()));
            session.content.items += items.len() as u64;
            text.write_if_full().map(|()| true)
        })?;
        if is_written { Ok(()) } else { self.write(items, context) }
    }

    fn culprit(&self) -> Option<usize> {
        self.session.as_ref()?.culprit
    }

    fn savepoint(&mut self) -> Result<()> {
        with(&mut self.session, |session| {
            session.savepoints.push((session.store.position(), session.content.clone()));
            Ok(())
        })
    }

    fn release(&mut self) -> Result<()> {
        with(&mut self.session, |session| session.last_savepoint().map(drop))
    }

    fn roll_back(&mut self) -> Result<()> {
        with(&mut self.session, |session| {
            let (mark, content) = session.last_savepoint()?;
            session.content = content;
            session.store.cut_back(mark)
        })
    }

    fn checkpoint(&mut self) -> Result<OutputCheckpoint> {
        with(&mut self.session, |session| {
            Ok(OutputCheckpoint {
                shape: session.store.destination.mode,
                encoding: session.style.encoding_name().to_owned(),
                store: session.store.checkpoint()?,
                content: session.content.clone(),
            })
        })
    }

    fn finish(&mut self, context: &Context<'_>) -> Result<()> {
        let (format, options) = (&mut self.format, &self.options);
        with(&mut self.session, |session| {
            if session.store.is_empty() && options.name_of.is_none() {
                session.start_file(None, format, options).map_err(Fault::into_error)?;
            }
            session.close_file(format, options)?;
            session.store.finish(context)
        })
    }

    fn publish(&mut self) -> Result<()> {
        with(&mut self.session, |session| session.store.committed())
    }

    fn describe() -> Description {
        Description { only_writes_files: true, ..Description::new(F::NAME) }
    }
}

fn with<R>(
    session: &mut Option<Session>,
    action: impl FnOnce(&mut Session) -> Result<R>,
) -> Result<R> {
    let session = session.as_mut().ok_or_else(|| Error::new("the file writer is not open"))?;
    if let Some(error) = &session.broken {
        return Err(error.clone());
    }
    action(session).map_err(|error| session.broken.insert(session.store.explain(error)).clone())
}

impl<T> Options<'_, T> {
    fn shape(&self) -> Result<(OutputMode, u64)> {
        let problem = match (self.append, self.roll_over, &self.name_of) {
            (false, None, None) => return Ok((OutputMode::Single, u64::MAX)),
            (true, None, None) => return Ok((OutputMode::Appended, u64::MAX)),
            (false, Some(items @ 1..), None) => return Ok((OutputMode::Numbered, items)),
            (false, None, Some(_)) => return Ok((OutputMode::PerItem, 1)),
            (false, Some(0), None) => "`roll_over` needs at least one item a file",
            _ => "choose only one of `append`, `roll_over` and `file_per_item`",
        };
        Err(Error::new(problem).context(self.path.display()))
    }

    /// Readies the format for a file of this name, unless it cannot honour an option.
    fn prepare(&self, format: &mut impl Encoder<T>, path: &Path) -> Result<()> {
        format.prepare(path)?;
        let needs_lines = self.append || self.header.is_some() || self.footer.is_some();
        let needs_text = self.encoding.is_some() || self.crlf || is_compressed(path);
        let problem = match format.framing() {
            Framing::Document | Framing::Binary if needs_lines => {
                "`append`, `header` and `footer` need a format with one record a line"
            }
            Framing::Binary if needs_text => {
                "`encoding`, `crlf`, .gz and .zst need a format that is text"
            }
            _ => return Ok(()),
        };
        Err(Error::new(problem).context(path.display()))
    }
}

impl Session {
    fn last_savepoint(&mut self) -> Result<(OutputPosition, Content)> {
        self.savepoints.pop().ok_or_else(|| Error::new("the file writer has no savepoint"))
    }

    /// Writes one item. After a record's fault nothing of it remains.
    #[inline]
    fn put<F: Encoder<T>, T>(
        &mut self,
        item: &T,
        format: &mut F,
        options: &Options<'_, T>,
    ) -> Written {
        let mut total = self.content.total;
        if let Some(amount_of) = &options.amount_of {
            total = total.checked_add(amount_of(item)).ok_or_else(|| {
                Error::new("the footer's total does not fit in 64 bits")
                    .context(options.path.display())
            })?;
        }
        if let Some(text) = self.store.text() {
            let (out, state) = (&mut text.buffer, &self.content.state);
            let start = out.len();
            let written = format.item(item, false, state, self.style, out);
            if let Err(fault) = written.and_then(|()| Ok(self.style.convert(out, start)?)) {
                out.truncate(start);
                return Err(fault);
            }
            text.write_if_full()?;
        } else {
            self.start_file(Some(item), format, options)?;
        }
        self.content.items += 1;
        self.content.total = total;
        if self.content.items >= self.items_per_file {
            self.close_file(format, options)?;
        }
        Ok(())
    }

    /// A file starts with its first item, which may decide its name and its header.
    #[cold]
    fn start_file<F: Encoder<T>, T>(
        &mut self,
        first: Option<&T>,
        format: &mut F,
        options: &Options<'_, T>,
    ) -> Written {
        let name = match (&options.name_of, first) {
            (Some(name_of), Some(item)) => {
                let name = name_of(item).into_os_string().into_string();
                let name =
                    name.map_err(|name| RecordError::Refused(format!("{name:?} is not UTF-8")))?;
                options.prepare(format, Path::new(&name))?;
                name
            }
            _ => self.store.next_name(),
        };
        let (style, is_binary) = (self.style, format.framing() == Framing::Binary);
        let (mut header, mut opening, mut record) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(write) = &options.header {
            let written = write(0, 0, style, &mut header);
            margin(written, &mut header, style).map_err(|error| error.context("the header"))?;
        }
        let state = format.opening(first, style, &mut opening)?;
        style.convert(&mut opening, 0)?;
        if let Some(item) = first {
            format.item(item, true, &state, style, &mut record)?;
            style.convert(&mut record, 0)?;
        }

        let existing = self.store.existing_text()?;
        let text = self.store.start_file(name, is_binary)?;
        let kept = existing.map(|old| keep_existing(old, &opening, style, text, &options.path));
        if !kept.transpose()?.unwrap_or(false) {
            let top = [header, opening].concat();
            // A reader drops one mark, so an item that itself starts with one needs another.
            let is_marked = format.wants_byte_order_mark()
                || (!is_binary && top.is_empty() && record.starts_with(BYTE_ORDER_MARK.as_bytes()));
            if style.is_utf16() || (style.is_utf8() && is_marked) {
                text.buffer.extend_from_slice(&style.encode(BYTE_ORDER_MARK)?);
            }
            text.buffer.extend(top);
        }
        text.buffer.extend(record);
        self.content.state = state.into();
        Ok(text.write_if_full()?)
    }

    #[cold]
    fn close_file<F: Encoder<T>, T>(&mut self, format: &F, options: &Options<'_, T>) -> Result<()> {
        let Some(text) = self.store.text() else { return Ok(()) };
        let Content { items, total, state } = std::mem::take(&mut self.content);
        let mut end = Vec::new();
        format.closing(items, &state, self.style, &mut end);
        let written =
            options.footer.iter().try_for_each(|write| write(items, total, self.style, &mut end));
        margin(written, &mut end, self.style).map_err(|error| error.context("the footer"))?;
        text.buffer.extend(end);
        self.store.close_file(&|spool, file| format.assemble(spool, &state, file))
    }
}

/// Encodes a header or a footer. What is wrong with one is no record's fault.
fn margin(written: Written, text: &mut Vec<u8>, style: TextStyle) -> Result<()> {
    written
        .and_then(|()| Ok(style.convert(text, 0)?))
        .map_err(|fault| fault.into_error().into_kind(ErrorKind::Failed))
}
