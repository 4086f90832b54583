//! Checks that a file format reads back what it writes, through restarts and in spite of damage.

use std::fmt::Debug;
use std::fs;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Test;
use super::test::expect;
use super::trouble::Trouble;
use crate::connectors::{FileReader, FileWriter};
use crate::error::catching;
use crate::item::{Fault, Reader, Trail};
use crate::{Error, Result};

/// A decoder that takes this long over a small file is taken to hang.
const LONGEST_READ: Duration = Duration::from_secs(20);
/// About how many places in a file are damaged.
const PLACES: usize = 400;

/// The damage that a format is sure to notice. No damage may make it panic or hang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Detects {
    /// A part of a file may be a valid file, as in CSV.
    Nothing,
    /// A file that is cut short, as in a JSON array.
    Truncation,
    /// That, and any changed byte, as in a format with checksums.
    Changes,
}

impl Test {
    /// Panics unless the format of this extension, such as `"jsonl.gz"`, reads back the items that it
    /// writes, and no items too. Its encoder must pass [`check_writer`](Self::check_writer) with equal
    /// bytes, and its decoder [`check_decoder`](Self::check_decoder).
    ///
    /// Give it some ten items. [`format`](crate::format) has an example.
    #[track_caller]
    pub fn check_format<T>(&self, extension: &str, items: &[T], detects: Detects)
    where
        T: Serialize + DeserializeOwned + Clone + PartialEq + Debug + Send + Sync + 'static,
    {
        let name = format!("file.{extension}");
        for items in [&[], items] {
            let test = Self::of(self.app.clone());
            let path = test.path(&name);
            expect(test.write_all(items, FileWriter::to(&path), Trouble::None, 2));
            let read = expect(self.read_in_time(FileReader::<T>::from(&path), items.len()));
            assert_eq!(expect(read), items, "the format does not read back what it wrote");
            if !items.is_empty() {
                self.check_decoder(&path, |path| FileReader::<T>::from(path), detects);
            }
        }
        let bytes = |test: &Self| fs::read(test.path(&name)).ok();
        self.check_writer(items, |test| FileWriter::to(test.path(&name)), bytes);
    }

    /// Has the reader of a small file with no bad record pass [`check_reader`](Self::check_reader).
    /// Then gives it copies that are cut short or have a byte changed, and panics if it panics or hangs,
    /// or gives other items with no error where the format `detects` that.
    #[track_caller]
    pub fn check_decoder<R: Reader<Item: PartialEq + Debug> + 'static>(
        &self,
        sample: &Path,
        make: impl Fn(&Path) -> R,
        detects: Detects,
    ) {
        let whole = expect(fs::read(sample).map_err(Error::from));
        // Not even a compressed file has this many records for each byte.
        let most = 1000 * (whole.len() + 1);
        let items = expect(expect(self.read_in_time(make(sample), most)));
        self.check_reader(|| make(sample));
        let name = format!("damaged/{}", sample.file_name().unwrap_or_default().display());
        // Headers and footers are where a decoder finds the lengths that it may trust too far.
        let is_tried = |at: &usize| {
            at.is_multiple_of(whole.len() / PLACES + 1) || *at < 32 || whole.len() - at < 32
        };
        for at in (0..whole.len()).filter(is_tried) {
            let changed = |bits: u8| [&whole[..at], &[whole[at] ^ bits], &whole[at + 1..]].concat();
            for (bytes, damage, needs) in [
                (whole[..at].to_vec(), "cut short", Detects::Truncation),
                (changed(0x01), "changed", Detects::Changes),
                (changed(0xFF), "changed", Detects::Changes),
            ] {
                let damage = format!("with the file {damage} at byte {at}");
                let read = self.read_in_time(make(&self.file(&name, bytes)), most);
                if let (Ok(read), true) =
                    (expect(read.map_err(|error| error.context(&damage))), detects >= needs)
                {
                    assert_eq!(read, items, "{damage}, the decoder gave other items and no error");
                }
            }
        }
    }

    /// The items, or the reader's first error. Fails if the reader panics, hangs or gives too many.
    fn read_in_time<R: Reader + 'static>(
        &self,
        mut reader: R,
        most: usize,
    ) -> Result<Result<Vec<R::Item>>> {
        let (scope, (sender, receiver)) = (self.scope(), mpsc::channel());
        let read = move || {
            let (context, mut items, mut error) = (scope.context(None), Vec::new(), None);
            if let Err(error) = reader.open(None, &context) {
                return Ok(Err(error));
            }
            for _ in 0..=most {
                match reader.read(&mut Trail::new(true), &context) {
                    Ok(Some(item)) => items.push(item),
                    Ok(None) => return Ok(error.map_or(Ok(items), Err)),
                    // A step may skip it, and go on.
                    Err(fault @ Fault::Record(_)) => error = error.or(Some(fault.into_error())),
                    Err(fault) => return Ok(Err(fault.into_error())),
                }
            }
            Err(Error::new("the decoder gives more records than the file has"))
        };
        std::thread::spawn(move || sender.send(catching(read)));
        receiver.recv_timeout(LONGEST_READ).map_err(|_| Error::new("the decoder hangs"))?
    }
}
