//! Reading files one after the other, whatever their format, and resuming among them.

use std::fmt::Display;
use std::path::PathBuf;

use serde::de::DeserializeOwned;

use super::checkpoint::{Earlier, FileCheckpoint};
use super::formats::InputFormat;
use super::{Input, Selection};
use crate::connectors::pattern::matching_files;
use crate::files::{InputFile, no_such_file};
use crate::format::compression::Compression;
use crate::format::{BinaryRecords, Bytes, Decoder, Next, Text, TextStyle};
use crate::item::{Context, Description, Effects, Fault, Reader, Trail};
use crate::model::FileRole;
use crate::record::Schema;
use crate::storage::Metadata;
use crate::{Action, Error, ErrorKind, RecordError, Result};

/// The file that is being read.
pub(super) enum Current {
    Text(Box<Text>),
    Binary(Box<BinaryRecords>),
}

impl Current {
    fn hash(&mut self) -> u64 {
        match self {
            Self::Text(text) => text.hash(),
            Self::Binary(binary) => binary.hash,
        }
    }

    fn records(&self) -> u64 {
        match self {
            Self::Text(text) => text.records,
            Self::Binary(binary) => binary.records,
        }
    }

    #[inline(always)]
    fn next<T: DeserializeOwned>(
        &mut self,
        decoder: &mut impl Decoder<T>,
        trail: &mut Trail,
    ) -> Next<T> {
        match self {
            Self::Text(text) => decoder.next(text, trail),
            Self::Binary(binary) => binary.next(trail),
        }
    }
}

impl<D: InputFormat + Decoder<T>, T: DeserializeOwned + Send + 'static> Reader for Input<D, T> {
    type Item = T;
    type Error = RecordError;
    type Checkpoint = FileCheckpoint;

    const EFFECTS: Effects = Effects::Pure;
    // Unless it reads a pipe, which it says as it opens.
    const MAY_STALL: bool = false;

    fn open(&mut self, from: Option<FileCheckpoint>, context: &Context<'_>) -> Result<()> {
        self.step = context.scope.files.clone();
        self.formats = context.scope.services.plugins.formats.clone();
        self.options.schema = Schema::of::<T>;
        self.list(context)?;
        self.reset();
        let Some(from) = from else { return self.begin_next() };
        match self.resume(&from, context) {
            Err(error) if error.kind() == ErrorKind::Changed && context.accepts_changes() => {
                self.reset();
                self.resume_by_count(&from, context)?;
                self.note_accepted()
            }
            result => result,
        }
    }

    #[inline]
    fn read(&mut self, trail: &mut Trail, _: &Context<'_>) -> Next<T> {
        loop {
            let Some(current) = self.current.as_mut().filter(|_| !self.finished) else {
                return Ok(None);
            };
            let next = current.next(&mut self.decoder, trail);
            if !matches!(next, Ok(None)) {
                return next;
            }
            self.end_file()?;
        }
    }

    fn checkpoint(&mut self) -> Result<FileCheckpoint> {
        let Some(current) = &mut self.current else {
            return Ok(FileCheckpoint::default());
        };
        let (offset, line, position) = match current {
            Current::Text(text) => (text.offset(), text.line, self.decoder.position()),
            Current::Binary(binary) => (0, 0, binary.position()),
        };
        let (earlier, file, whole) = (self.earlier.clone(), self.name.clone(), self.finished);
        let (hash, records) = (current.hash(), current.records());
        Ok(FileCheckpoint { earlier, file, offset, hash, line, records, whole, position })
    }

    fn progress(&self) -> Option<f64> {
        let Self { sizes_through, earlier, current, .. } = self;
        let total = *sizes_through.last().filter(|&&total| total > 0)?;
        let before = earlier.count.checked_sub(1).map_or(0, |last| sizes_through[last]);
        let passed = match current.as_ref()? {
            Current::Text(text) => text.stored_bytes_passed(),
            Current::Binary(binary) => binary.stored_bytes_passed(),
        };
        Some(((before as f64 + passed) / total as f64).min(1.0))
    }

    fn describe() -> Description {
        Description::new(D::NAME).giving::<T>()
    }
}

impl<D: InputFormat + Decoder<T>, T: DeserializeOwned> Input<D, T> {
    /// Finds the files, so that a missing one fails the step before anything is read.
    fn list(&mut self, context: &Context<'_>) -> Result<()> {
        let mut listed = Vec::new();
        match &self.selection {
            Selection::List(paths) => {
                for path in paths {
                    let file = context.file(path)?;
                    listed.push((file.stat()?, file));
                }
            }
            Selection::Pattern(pattern) => {
                let found = matching_files(&context.file(pattern)?)?.into_iter();
                listed.extend(found.map(|found| (Some(Metadata::File(found.version)), found.file)));
            }
        }
        (self.files, self.sizes_through) = Default::default();
        let mut total = 0;
        for (metadata, file) in listed {
            match metadata {
                Some(Metadata::File(version)) => total += version.size,
                None | Some(Metadata::Broken) => return Err(no_such_file().context(&file.location)),
                Some(_) => context.input_comes_once(),
            }
            self.decoder.choose(&file.location, &self.formats, &self.options)?;
            self.step.add_input(&file);
            self.sizes_through.push(total);
            self.files.push(file);
        }
        Ok(())
    }

    fn reset(&mut self) {
        (self.earlier, self.current, self.finished) = (Earlier::default(), None, false);
    }

    /// The file after the earlier ones, if there is one.
    fn open_next(&mut self) -> Result<Option<Current>> {
        let Some(file) = self.files.get(self.earlier.count) else { return Ok(None) };
        self.name = file.location.to_string_lossy().into();
        let binary = self.decoder.choose(&file.location, &self.formats, &self.options)?;
        let compression = Compression::of(&file.location)?;
        let is_plain_text = binary.is_none() && compression == Compression::None;
        let mut stored = Box::new(InputFile::open(file, is_plain_text, &self.step)?);
        let name = self.name.to_string();
        let opened = || -> Result<Current> {
            if let Some(decoder) = binary {
                if stored.is_stream() {
                    return Err(Error::new(
                        "this format cannot be read from a pipe. Save it as a file",
                    ));
                }
                let (size, hash) = (stored.size(), stored.take_whole()?);
                return Ok(Current::Binary(Box::new(BinaryRecords::new(
                    name,
                    stored,
                    size,
                    hash,
                    decoder,
                    &self.options,
                ))));
            }
            let bytes = Bytes::open(stored, compression)?;
            let encoding = match self.options.encoding() {
                Some(label) => TextStyle::new(Some(label), false)?.encoding,
                None => {
                    let declared = self.decoder.declared_encoding(bytes.block());
                    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
                    TextStyle::new(declared.as_deref(), false)?.encoding.output_encoding()
                }
            };
            Ok(Current::Text(Box::new(Text::new(
                name,
                bytes,
                encoding,
                self.options.max_record_size,
            ))))
        };
        opened().map(Some).map_err(|error| error.context(&self.name))
    }

    /// Opens the file after the earlier ones, and goes to its first record.
    fn begin_next(&mut self) -> Result<()> {
        let Some(mut current) = self.open_next()? else { return Ok(()) };
        match &mut current {
            Current::Text(text) => self.begin_text(text)?,
            Current::Binary(binary) => binary.start(&self.options)?,
        }
        self.current = Some(current);
        Ok(())
    }

    fn begin_text(&mut self, text: &mut Text) -> Result<()> {
        for _ in 0..self.options.skip_lines {
            let Some(line) = text.peek_line()? else { break };
            text.pass(line);
        }
        let skipped = "\n".repeat(text.line as usize - 1);
        let mut frame = self.decoder.start(text, &self.options)?;
        // Raw records are kept as UTF-8. The mark tells this same reader so, whatever it expects.
        let is_recoded = !TextStyle::new(self.options.encoding(), false)?.is_utf8();
        let mark = if is_recoded { "\u{FEFF}" } else { "" };
        frame.opening = format!("{mark}{skipped}{}", frame.opening);
        text.set_frame(frame);
        Ok(())
    }

    #[cold]
    fn end_file(&mut self) -> Result<()> {
        match &mut self.current {
            Some(current) if self.earlier.count + 1 < self.files.len() => {
                self.earlier.push(&self.name, current.hash());
                self.begin_next()
            }
            _ => {
                self.finished = true;
                Ok(())
            }
        }
    }

    /// Goes to the checkpoint by hashing what lies before it, which is far cheaper than parsing.
    fn resume(&mut self, from: &FileCheckpoint, context: &Context<'_>) -> Result<()> {
        let gone = || changed(&from.file, "it, or a file that was read before it, is gone");
        while self.earlier.count < from.earlier.count {
            self.pass_file(context)?.ok_or_else(gone)?;
            if !self.earlier.could_start(&from.earlier) {
                let cause = "this file is new among those already read, or has changed since it was \
                             read, or one before it is gone";
                return Err(changed(&self.name, cause));
            }
        }
        if self.earlier.hash != from.earlier.hash {
            return Err(changed(
                &from.file,
                "the files that were read before this one have changed",
            ));
        }
        if from.records == 0 {
            return self.begin_next();
        }
        let started = self.begin_next();
        if started.is_err() {
            // The start was good once. Saying that it has changed is of more use than saying how.
            self.current = self.open_next()?;
        }
        let current = self.current.as_mut().ok_or_else(gone)?;
        let same = match current {
            Current::Text(text) => pass_committed(text, from, self.decoder.reads_lines(), context)?,
            Current::Binary(binary) => binary.hash == from.hash,
        };
        if !same {
            let cause = if self.name != from.file {
                format!("this file now stands where {} was being read", from.file)
            } else if let Current::Binary(_) = current {
                format!("the file has changed since {} of its records were read", from.records)
            } else {
                format!("the part already read ({} records) has changed", from.records)
            };
            return Err(changed(&self.name, cause));
        }
        started?;
        match current {
            Current::Text(text) => self.decoder.resume(text, from.position.clone())?,
            Current::Binary(binary) => binary.resume(from.records, from.position.clone())?,
        }
        if from.whole { self.end_file() } else { Ok(()) }
    }

    /// Goes to the file of the checkpoint's name, and past as many records as were read of it.
    fn resume_by_count(&mut self, from: &FileCheckpoint, context: &Context<'_>) -> Result<()> {
        let name = PathBuf::from(&*from.file);
        let found =
            self.files.iter().position(|file| file.location.to_string_lossy() == *from.file);
        let (index, records) = match (found, &self.selection) {
            (Some(index), _) => (index, from.records),
            (None, Selection::Pattern(_)) => {
                (self.files.partition_point(|file| *file.location < *name), 0)
            }
            (None, Selection::List(_)) => (from.earlier.count, from.records),
        };
        while self.earlier.count < index && self.pass_file(context)?.is_some() {}
        if !self.earlier.is_empty() && !self.earlier.are(&from.earlier) {
            return Err(Error::changed(format!(
                "{}: the files before this one are not the {} that were read, so going on could pass \
                 over a new one. Rename new files so that they come after it, and have before it \
                 either all the files that were read or none",
                from.file, from.earlier.count
            )));
        }
        // With nothing left to read, the last file stays open, so that a checkpoint can cover it.
        let last = self.files.len().saturating_sub(1);
        let records = if index > last { u64::MAX } else { records };
        if index > last {
            self.reset();
            (0..last).try_for_each(|_| self.pass_file(context).map(drop))?;
        }
        self.begin_next()?;
        let Some(current) = &mut self.current else { return Ok(()) };
        while current.records() < records {
            context.check_stop()?;
            match current.next(&mut self.decoder, &mut Trail::default()) {
                Ok(None) => return self.end_file(),
                Err(Fault::Fatal(error)) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// What was passed over by count may never have been read, so those files must not be deleted.
    fn note_accepted(&self) -> Result<()> {
        for file in self.files.iter().take(self.earlier.count + 1) {
            let version = file.find()?.map(|found| found.version).unwrap_or_default();
            self.step.note(file, FileRole::Accepted, version);
        }
        Ok(())
    }

    /// Counts the next file among the earlier ones, if there is one.
    fn pass_file(&mut self, context: &Context<'_>) -> Result<Option<()>> {
        let Some(mut current) = self.open_next()? else { return Ok(None) };
        if let Current::Text(text) = &mut current {
            text.pass_to(u64::MAX, &context.scope.stop)?;
        }
        self.earlier.push(&self.name, current.hash());
        Ok(Some(()))
    }
}

/// Moves the window to the checkpoint, and says whether the text before it is what was read.
fn pass_committed(
    text: &mut Text,
    from: &FileCheckpoint,
    reads_lines: bool,
    context: &Context<'_>,
) -> Result<bool> {
    let last = text.pass_to(from.offset, &context.scope.stop)?;
    let mut same = text.offset() == from.offset && text.hash() == from.hash;
    text.fill(2)?;
    (text.line, text.records) = (from.line, from.records);
    if from.whole {
        same &= text.rest().is_empty();
    } else if same && reads_lines && !matches!(last, Some('\n' | '\r')) {
        // The last record had no line end. It may have gained one, but nothing else.
        if let Some(line) = text.peek_line()? {
            same = line.length == 0;
            text.pass(line);
        }
    }
    Ok(same)
}

fn changed(file: &str, cause: impl Display) -> Error {
    Error::changed(format!("{file}: {cause}"))
        .suggest("put the input back as it was", [])
        .suggest("go on from the same file and record number", [Action::AcceptChanges])
        .suggest("start over", [Action::NewInstance])
}
