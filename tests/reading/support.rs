use std::fmt::Debug;
use std::io::Write;

use batch_core::Error;
use batch_core::item::{Fault, Reader, Trail};
use batch_core::prelude::*;
use batch_core::testing::Test;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub id: i64,
    pub full_name: String,
}

pub fn person(id: i64, name: &str) -> Person {
    Person { id, full_name: name.into() }
}

thread_local! {
    static TEST: Test = Test::new();
}

/// Writes a file in this test's folder.
pub fn file(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    TEST.with(|test| test.file(name, content))
}

pub fn path(name: &str) -> PathBuf {
    TEST.with(|test| test.path(name))
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(content: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(content.as_ref(), 1).unwrap()
}

/// What a reader gave when every bad record was passed over.
#[derive(Debug)]
pub struct Read<T> {
    pub items: Vec<T>,
    /// Each with its place in front.
    pub bad: Vec<String>,
    pub fatal: Option<Error>,
}

impl<T: Debug> Read<T> {
    #[track_caller]
    pub fn clean(self) -> Vec<T> {
        assert!(self.bad.is_empty() && self.fatal.is_none(), "{self:?}");
        self.items
    }

    /// The items, after checking that there was one bad record, whose message has these words.
    #[track_caller]
    pub fn one_bad(self, words: &[&str]) -> Vec<T> {
        assert!(self.bad.len() == 1 && self.fatal.is_none(), "{self:?}");
        assert_has(&self.bad[0], words);
        self.items
    }

    /// The items before a failure whose message has these words.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> Vec<T> {
        assert!(self.bad.is_empty() && self.fatal.is_some(), "{self:?}");
        assert_has(&self.fatal.unwrap().to_string(), words);
        self.items
    }
}

#[track_caller]
pub fn assert_has(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "no {word:?} in: {message}");
    }
}

pub fn all<R: Reader>(reader: R) -> Read<R::Item> {
    from(reader, None)
}

pub fn from<R: Reader>(mut reader: R, checkpoint: Option<R::Checkpoint>) -> Read<R::Item> {
    drive(&mut reader, checkpoint, usize::MAX)
}

/// The checkpoint after this many calls of `read`.
pub fn after<R: Reader>(mut reader: R, reads: usize) -> Option<R::Checkpoint> {
    let read = drive(&mut reader, None, reads);
    assert!(read.fatal.is_none(), "{:?}", read.fatal);
    Some(reader.checkpoint().unwrap())
}

fn drive<R: Reader>(reader: &mut R, from: Option<R::Checkpoint>, reads: usize) -> Read<R::Item> {
    let mut read = Read { items: Vec::new(), bad: Vec::new(), fatal: None };
    let work = |context: &Context<'_>| {
        reader.open(from, context)?;
        for _ in 0..reads {
            let mut trail = Trail::default();
            match reader.read(&mut trail, context) {
                Ok(None) => break,
                Ok(Some(item)) => read.items.push(item),
                Err(fault @ Fault::Record(_)) => {
                    let place = trail.first_place().expect("a bad record has a place");
                    read.bad.push(format!("{place}: {}", fault.into_error()));
                }
                Err(fault) => return Err(fault.into_error()),
            }
        }
        Ok(())
    };
    read.fatal = TEST.with(|test| test.with_context(work)).err();
    read
}

/// Resumes after every record.
#[track_caller]
pub fn check_restarts<R: Reader<Item: PartialEq + Debug>>(make: impl Fn() -> R) {
    TEST.with(|test| test.check_reader(make));
}
