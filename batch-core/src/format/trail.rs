//! Where the records of a chunk came from, and what they looked like.

use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Frame;

/// An input, as errors and skipped records name it.
#[derive(Debug)]
pub struct Source {
    /// The file's path, or another name that an operator knows.
    pub name: String,
    /// What positions count: `line`, `row`, `offset`.
    pub unit: &'static str,
    /// What turns this input's raw records back into a file.
    pub frame: Frame,
}

/// Collects the place and the raw form of each record as it is read.
#[derive(Debug, Default)]
pub struct Trail {
    keeps_raw: bool,
    keeps_digests: bool,
    current: u32,
    notes: Vec<Note>,
    sources: Vec<Arc<Source>>,
    raw: Vec<u8>,
    /// By record, for those whose raw form may differ from one reading to the next.
    digests: Vec<(u32, u64)>,
    size: usize,
    /// The size of the items' type, which has room for that many bytes of their values.
    item_size: usize,
    /// What the values of a recent record took beyond their text.
    overhead: usize,
}

/// What a value takes in a map or a list, beyond its text: its key, its slot and their allocations.
const VALUE: usize = 128;
/// The values of a record this long are always counted, from a sample of about this length.
const LONG: usize = 4096;

#[derive(Debug)]
struct Note {
    record: u32,
    source: u32,
    position: u64,
    raw_end: usize,
}

impl Trail {
    /// Notes the record being read. Several notes in one `read` make one record, as for a group.
    ///
    /// `raw` is the record without the [`Frame::separator`] that follows it.
    #[inline]
    pub fn note(&mut self, source: &Arc<Source>, position: u64, raw: &[u8]) {
        if self.notes.len().is_multiple_of(16) || raw.len() > LONG {
            self.overhead =
                count_values(raw).saturating_sub(self.item_size / size_of::<u64>()) * VALUE;
        }
        let size = raw.len() + self.overhead.min(raw.len() * VALUE);
        self.note_with(source, position, size, |buffer| buffer.extend_from_slice(raw));
    }

    /// Like `note`, for a raw form that costs something to make: `append` runs only if the step
    /// needs it. `size` is roughly the bytes that the item owns, which limit how many are held at once.
    #[inline]
    pub fn note_with(
        &mut self,
        source: &Arc<Source>,
        position: u64,
        size: usize,
        append: impl FnOnce(&mut Vec<u8>),
    ) {
        if !self.sources.last().is_some_and(|last| Arc::ptr_eq(last, source)) {
            self.sources.push(Arc::clone(source));
        }
        if self.holds_raw() {
            append(&mut self.raw);
        }
        self.size += size;
        let source = (self.sources.len() - 1) as u32;
        self.notes.push(Note { record: self.current, source, position, raw_end: self.raw.len() });
    }

    /// Whether the step can skip, and so needs raw records.
    #[inline]
    pub fn keeps_raw(&self) -> bool {
        self.keeps_raw
    }

    /// An empty trail, for a reader that looks one record ahead in another reader.
    #[must_use]
    pub fn aside(&self) -> Self {
        Self { keeps_digests: self.keeps_digests, ..Self::new(self.keeps_raw) }
    }

    /// Moves all the notes of `other` to the record being read.
    pub fn take_from(&mut self, other: &mut Self) {
        self.copy(other, 0..other.notes.len(), &other.digests);
        self.size += other.size + other.notes.len() * VALUE;
        other.keeps_digests = self.keeps_digests;
        other.clear();
    }

    /// Takes back the notes of the record being read, for a reader that has only a part of it and
    /// returns [`Fault::Pending`](crate::item::Fault::Pending). The next call gives them to `take_from`.
    #[must_use]
    pub fn put_aside(&mut self) -> Self {
        let mut aside = self.aside();
        let first = self.digests.partition_point(|(record, _)| *record < self.current);
        aside.copy(self, self.notes_of(self.current), &self.digests[first..]);
        self.forget_current();
        aside
    }

    #[inline]
    fn copy(&mut self, other: &Self, notes: Range<usize>, digests: &[(u32, u64)]) {
        for index in notes {
            let Note { source, position, .. } = other.notes[index];
            self.note_with(&other.sources[source as usize], position, 0, |buffer| {
                buffer.extend_from_slice(other.raw_of(index))
            });
        }
        digests.iter().for_each(|(_, digest)| self.note_digest(*digest));
    }

    /// Where the first record on this trail is, such as `orders.csv, line 7`.
    pub fn first_place(&self) -> Option<String> {
        self.place(self.notes.first()?.record)
    }

    pub(crate) fn new(keeps_raw: bool) -> Self {
        Self { keeps_raw, ..Self::default() }
    }

    /// Says whether the records to come must be recognised on a restart.
    pub(crate) fn keep_digests(&mut self, keeps: bool) {
        self.keeps_digests = keeps;
    }

    #[inline]
    pub(crate) fn keeps_digests(&self) -> bool {
        self.keeps_digests
    }

    #[inline]
    pub(crate) fn holds_raw(&self) -> bool {
        self.keeps_raw || self.keeps_digests
    }

    pub(crate) fn clear(&mut self) {
        self.notes.clear();
        self.sources.clear();
        self.raw.clear();
        self.digests.clear();
        self.size = 0;
    }

    pub(crate) fn expect_items_of(&mut self, size: usize) {
        self.item_size = size;
    }

    #[inline]
    pub(crate) fn begin(&mut self, record: u32) {
        self.current = record;
    }

    /// Drops the notes of a call that is about to be repeated.
    pub(crate) fn forget_current(&mut self) {
        self.notes.truncate(self.notes_of(self.current).start);
        self.raw.truncate(self.notes.last().map_or(0, |note| note.raw_end));
        self.digests.truncate(self.digests.partition_point(|(record, _)| *record < self.current));
    }

    /// Says how to recognise the record being read, where its raw form would not do.
    pub(crate) fn note_digest(&mut self, digest: u64) {
        self.digests.push((self.current, digest));
    }

    /// The same each time that the record is read.
    pub(crate) fn digest(&self, record: u32) -> u64 {
        let first = self.digests.partition_point(|(other, _)| *other < record);
        let own = self.digests[first..].iter().take_while(|(other, _)| *other == record);
        own.map(|(_, digest)| *digest)
            .reduce(|before, digest| xxh3_64_with_seed(&digest.to_le_bytes(), before))
            .unwrap_or_else(|| xxh3_64(&self.raw(record).0))
    }

    /// Release 0.1.0 always stored the digest of the raw form.
    pub(crate) fn has_digest(&self, record: u32, digest: u64) -> bool {
        digest == self.digest(record) || digest == xxh3_64(&self.raw(record).0)
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn notes(&self) -> usize {
        self.notes.len()
    }

    pub(crate) fn place(&self, record: u32) -> Option<String> {
        let note = self.notes[self.notes_of(record)].first()?;
        let source = &self.sources[note.source as usize];
        Some(format!("{}, {} {}", source.name, source.unit, note.position))
    }

    pub(crate) fn raw(&self, record: u32) -> (Vec<u8>, Frame) {
        let notes = self.notes_of(record);
        let first = self.notes[notes.clone()].first();
        let frame = first
            .map_or_else(Frame::lines, |note| self.sources[note.source as usize].frame.clone());
        let parts: Vec<_> = notes.map(|index| self.raw_of(index)).collect();
        (parts.join(frame.separator.as_bytes()), frame)
    }

    fn notes_of(&self, record: u32) -> Range<usize> {
        self.notes.partition_point(|note| note.record < record)
            ..self.notes.partition_point(|note| note.record <= record)
    }

    fn raw_of(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.notes[before].raw_end);
        &self.raw[start..self.notes[index].raw_end]
    }
}

/// Roughly how many values a record of delimited text, JSON or XML has.
#[inline(never)]
fn count_values(raw: &[u8]) -> usize {
    let stride = raw.len() / LONG + 1;
    // A sum of bytes without a branch, which the compiler does many at a time.
    let is_mark = |byte: &u8| b",;\t|{<".iter().fold(0, |any, mark| any | u8::from(byte == mark));
    let count = |piece: &[u8]| usize::from(piece.iter().map(is_mark).sum::<u8>());
    raw.chunks(128).step_by(stride).map(count).sum::<usize>() * stride
}
