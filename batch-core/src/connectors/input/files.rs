//! Reading files one after the other, whatever their format, and resuming among them.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::UTF_8;

use super::bytes::{Bytes, encoding_named};
use super::checkpoint::{Earlier, FileCheckpoint};
use super::parser::{Next, Options, Parser};
use super::text::Text;
use crate::connectors::pattern::matching_files;
use crate::files::{FileRef, StepFiles, no_such_file};
use crate::item::{Context, Fault, Trail};
use crate::model::FileRole;
use crate::storage::Metadata;
use crate::{Action, Error, ErrorKind, Result};

/// Which files to read.
pub(super) enum Selection {
    List(Vec<PathBuf>),
    Pattern(PathBuf),
}

pub(super) struct Files<P> {
    pub parser: P,
    pub options: Options,
    selection: Selection,
    files: Vec<FileRef>,
    /// For each file, the stored size of it and all before it.
    sizes_through: Vec<u64>,
    earlier: Earlier,
    name: Arc<str>,
    text: Option<Box<Text>>,
    /// Whether the last file has been read to its end.
    finished: bool,
    step: Arc<StepFiles>,
}

impl<P> Files<P> {
    pub fn new(selection: Selection, parser: P) -> Self {
        Self {
            parser,
            options: Options::default(),
            selection,
            files: Vec::new(),
            sizes_through: Vec::new(),
            earlier: Earlier::default(),
            name: Arc::default(),
            text: None,
            finished: false,
            step: Arc::default(),
        }
    }
}

impl<P: Parser> Files<P> {
    pub fn open(&mut self, from: Option<FileCheckpoint>, context: &Context<'_>) -> Result<()> {
        self.step = context.scope.files.clone();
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
    pub fn read(&mut self, trail: &mut Trail) -> Next<P::Item> {
        loop {
            let Some(text) = self.text.as_deref_mut().filter(|_| !self.finished) else {
                return Ok(None);
            };
            let next = self.parser.next(text, &self.options, trail);
            if !matches!(next, Ok(None)) {
                return next;
            }
            self.end_file()?;
        }
    }

    pub fn checkpoint(&mut self) -> FileCheckpoint {
        let Some(text) = &mut self.text else { return FileCheckpoint::default() };
        FileCheckpoint {
            earlier: self.earlier.clone(),
            file: Arc::clone(&self.name),
            offset: text.offset(),
            hash: text.hash(),
            line: text.line,
            records: text.records,
            whole: self.finished,
            nesting: self.parser.nesting(),
        }
    }

    pub fn progress(&self) -> Option<f64> {
        let total = *self.sizes_through.last().filter(|&&total| total > 0)?;
        let before = self.earlier.count.checked_sub(1).map_or(0, |last| self.sizes_through[last]);
        let passed = before as f64 + self.text.as_ref()?.stored_bytes_passed();
        Some((passed / total as f64).min(1.0))
    }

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
            P::accepts(&file.location)?;
            self.step.add_input(&file);
            self.sizes_through.push(total);
            self.files.push(file);
        }
        Ok(())
    }

    fn reset(&mut self) {
        (self.earlier, self.text, self.finished) = (Earlier::default(), None, false);
    }

    /// The file after the earlier ones, if there is one.
    fn open_next(&mut self) -> Result<Option<Box<Text>>> {
        let Some(file) = self.files.get(self.earlier.count) else { return Ok(None) };
        self.name = file.location.to_string_lossy().into();
        let bytes = Bytes::open(file, &self.step)?;
        let encoding = match &self.options.encoding {
            Some(label) => encoding_named(label),
            None => self
                .parser
                .declared_encoding(&file.location, bytes.block())
                .map(|found| found.unwrap_or(UTF_8)),
        };
        let encoding = encoding.map_err(|error| error.context(&self.name))?;
        let limit = self.options.max_record_size;
        Ok(Some(Box::new(Text::new(self.name.to_string(), bytes, encoding, limit))))
    }

    /// Opens the file after the earlier ones, and goes to its first record.
    fn begin_next(&mut self) -> Result<()> {
        let Some(mut text) = self.open_next()? else { return Ok(()) };
        for _ in 0..self.options.skip_lines {
            let Some(line) = text.peek_line()? else { break };
            text.pass(line);
        }
        let skipped = "\n".repeat(text.line as usize - 1);
        let mut frame = self.parser.start(
            &self.files[self.earlier.count].location,
            &mut text,
            &self.options,
        )?;
        // Raw records are kept as UTF-8. The mark tells this same reader so, whatever it expects.
        let recoded = self.options.encoding.as_deref().map(encoding_named).transpose()?;
        let mark = if recoded.is_some_and(|encoding| encoding != UTF_8) { "\u{FEFF}" } else { "" };
        frame.opening = format!("{mark}{skipped}{}", frame.opening);
        text.set_frame(frame);
        self.text = Some(text);
        Ok(())
    }

    #[cold]
    fn end_file(&mut self) -> Result<()> {
        match &mut self.text {
            Some(text) if self.earlier.count + 1 < self.files.len() => {
                self.earlier.push(&self.name, text.hash());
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
            self.text = self.open_next()?;
        }
        let text = self.text.as_deref_mut().ok_or_else(gone)?;
        let last = text.pass_to(from.offset, context)?;
        let mut same = text.offset() == from.offset && text.hash() == from.hash;
        text.fill(2)?;
        (text.line, text.records) = (from.line, from.records);
        if from.whole {
            same &= text.rest().is_empty();
        } else if same && self.parser.reads_lines() && !matches!(last, Some('\n' | '\r')) {
            // The last record had no line end. It may have gained one, but nothing else.
            if let Some(line) = text.peek_line()? {
                same = line.length == 0;
                text.pass(line);
            }
        }
        if !same {
            let cause = if self.name == from.file {
                format!("the part already read ({} records) has changed", from.records)
            } else {
                format!("this file now stands where {} was being read", from.file)
            };
            return Err(changed(&self.name, cause));
        }
        started?;
        self.parser.resume(from.nesting.clone());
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
        let Some(text) = self.text.as_deref_mut() else { return Ok(()) };
        while text.records < records {
            context.check_stop()?;
            match self.parser.next(text, &self.options, &mut Trail::default()) {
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
        let Some(mut text) = self.open_next()? else { return Ok(None) };
        text.pass_to(u64::MAX, context)?;
        self.earlier.push(&self.name, text.hash());
        Ok(Some(()))
    }
}

fn changed(file: &str, cause: impl Display) -> Error {
    Error::changed(format!("{file}: {cause}"))
        .suggest("put the input back as it was", [])
        .suggest("go on from the same file and record number", [Action::AcceptChanges])
        .suggest("start over", [Action::NewInstance])
}
