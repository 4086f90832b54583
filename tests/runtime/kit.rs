//! The test kit itself.

use batch_core::item::{Fault, Prepared, Preparer, Reader, Trail, Writer, recovery};
use batch_core::prelude::*;
use batch_core::testing::Test;

use crate::support::*;

#[step]
fn ask_the_bank(#[resource] _bank: &std::net::TcpStream) -> u32 {
    unreachable!("the test stubs this step")
}

#[job]
fn settle() -> JobResult {
    if ask_the_bank()? > 100 {
        act("warn")?;
    }
    Ok(())
}

#[test]
fn a_stubbed_step_needs_no_resources_and_steers_the_flow() {
    let (_, mut test) = world_and_test();
    test.stub::<ask_the_bank>(5);
    test.stub_failure::<ask_the_bank>("closed");
    assert_eq!(test.run(settle::with()).failed(), "step `ask-the-bank`: closed");
    assert_eq!(test.run(settle::with()).steps_run(), ["ask-the-bank"]);
    test.stub::<ask_the_bank>(500);
    assert_eq!(test.run(settle::with()).steps_run(), ["ask-the-bank", "act"]);
}

#[test]
fn a_list_stands_in_for_the_reader_and_must_be_of_its_type() {
    let (_, mut test) = world_and_test();
    test.read_from::<load>(["seven"]);
    assert!(test.run(load::with(0)).failed().contains("the step reads `u32`"));
    test.read_from::<load>([7u32, 8, 9]);
    test.run(load::with(0)).completed();
    assert_eq!(ids(&test), [7, 8, 9]);
}

/// Resumes one record too early.
struct OffByOne(u32);

impl Reader for OffByOne {
    type Item = u32;
    type Error = String;
    type Checkpoint = u32;

    fn open(&mut self, from: Option<u32>, _: &Context<'_>) -> batch_core::Result<()> {
        self.0 = from.map_or(0, |done| done - 1);
        Ok(())
    }

    fn read(&mut self, _: &mut Trail, _: &Context<'_>) -> Result<Option<u32>, Fault<String>> {
        self.0 += 1;
        Ok((self.0 <= 3).then_some(self.0))
    }

    fn checkpoint(&mut self) -> batch_core::Result<u32> {
        Ok(self.0)
    }
}

#[test]
#[should_panic = "resumed after record 1"]
fn a_reader_that_resumes_wrongly_is_caught() {
    Test::new().check_reader(|| OffByOne(0));
}

/// Claims to write through the transaction, but appends to a file.
struct Appender(PathBuf);

impl Writer<u8> for Appender {
    type Error = std::io::Error;
    type Checkpoint = ();
    type Recovery = recovery::Transactional;

    fn open(&mut self, _: Option<()>, _: &Context<'_>) -> batch_core::Result<()> {
        Ok(())
    }

    fn write(&mut self, bytes: &[u8], _: &Context<'_>) -> Result<(), Fault<std::io::Error>> {
        let before = std::fs::read(&self.0).unwrap_or_default();
        std::fs::write(&self.0, [&before, bytes].concat()).map_err(Fault::Call)
    }

    fn checkpoint(&mut self) -> batch_core::Result<()> {
        Ok(())
    }
}

#[test]
#[should_panic = "after a crash at AfterWrite(1)"]
fn a_writer_that_doubles_is_caught() {
    Test::new().check_writer(
        b"abc",
        |test| Appender(test.path("out")),
        |test| std::fs::read(test.path("out")).unwrap(),
    );
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    RollsNothingBack,
    RollsEverythingBack,
    KeepsOneSavepoint,
    ReleasesNothing,
    /// It only moves its place back, which the next write hides.
    LeavesTheTail,
    BlamesTheItemBefore,
    BlamesTheItemAfter,
    WritesPreparedFromItsStart,
}

/// Keeps its bytes in memory until the end, and refuses `!`.
struct Buffer {
    path: PathBuf,
    flaw: Flaw,
    bytes: Vec<u8>,
    end: usize,
    savepoints: Vec<usize>,
    culprit: Option<usize>,
}

impl Writer<u8> for Buffer {
    type Error = String;
    type Checkpoint = Vec<u8>;
    type Recovery = recovery::RollsBack;

    fn open(&mut self, from: Option<Vec<u8>>, _: &Context<'_>) -> batch_core::Result<()> {
        self.bytes = from.unwrap_or_default();
        self.end = self.bytes.len();
        Ok(())
    }

    fn write(&mut self, bytes: &[u8], _: &Context<'_>) -> Result<(), Fault<String>> {
        let bad = bytes.iter().position(|byte| *byte == b'!');
        self.bytes.truncate(self.end);
        self.bytes.extend(&bytes[..bad.unwrap_or(bytes.len())]);
        self.end = self.bytes.len();
        self.culprit = bad.map(|index| match self.flaw {
            Flaw::BlamesTheItemBefore => index.saturating_sub(1),
            Flaw::BlamesTheItemAfter => index + 1,
            _ => index,
        });
        bad.map_or(Ok(()), |_| Err(Fault::Record("no shouting".into())))
    }

    fn preparer(&self) -> Option<Preparer<u8>> {
        Some(Box::new(|bytes, _| Some(Box::new(bytes.to_vec()))))
    }

    fn write_prepared(
        &mut self,
        bytes: &[u8],
        prepared: &Prepared,
        first: usize,
        context: &Context<'_>,
    ) -> Result<(), Fault<String>> {
        let first = if self.flaw == Flaw::WritesPreparedFromItsStart { 0 } else { first };
        self.write(&prepared.downcast_ref::<Vec<u8>>().unwrap()[first..][..bytes.len()], context)
    }

    fn culprit(&self) -> Option<usize> {
        self.culprit
    }

    fn savepoint(&mut self) -> batch_core::Result<()> {
        if self.flaw == Flaw::KeepsOneSavepoint {
            self.savepoints.clear();
        }
        self.savepoints.push(self.end);
        Ok(())
    }

    fn release(&mut self) -> batch_core::Result<()> {
        self.savepoints.pop_if(|_| self.flaw != Flaw::ReleasesNothing);
        Ok(())
    }

    fn roll_back(&mut self) -> batch_core::Result<()> {
        self.end = match (self.savepoints.pop(), self.flaw) {
            (None, _) | (_, Flaw::RollsNothingBack) => self.end,
            (_, Flaw::RollsEverythingBack) => 0,
            (Some(end), _) => end,
        };
        if self.flaw != Flaw::LeavesTheTail {
            self.bytes.truncate(self.end);
        }
        Ok(())
    }

    fn checkpoint(&mut self) -> batch_core::Result<Vec<u8>> {
        Ok(self.bytes.clone())
    }

    fn finish(&mut self, _: &Context<'_>) -> batch_core::Result<()> {
        Ok(std::fs::write(&self.path, &self.bytes)?)
    }
}

/// What `check_writer` has to say against it.
fn complaint(flaw: Flaw, bytes: &[u8]) -> Option<String> {
    let make = |test: &Test| {
        let (path, bytes, savepoints) = (test.path("out"), Vec::new(), Vec::new());
        Buffer { path, flaw, bytes, end: 0, savepoints, culprit: None }
    };
    let observe = |test: &Test| std::fs::read(test.path("out")).unwrap();
    let checked = std::panic::catch_unwind(|| Test::new().check_writer(bytes, make, observe));
    checked.err().map(|panic| *panic.downcast().unwrap())
}

#[test]
fn a_writer_that_rolls_back_or_blames_wrongly_is_caught() {
    assert_eq!(complaint(Flaw::None, b"abc!de"), None);
    for (flaw, bytes, words) in [
        (Flaw::RollsNothingBack, &b"abcde"[..], "a failure at `items[0]` and a retry"),
        (Flaw::RollsEverythingBack, b"abcde", "a failure at `items[3]` and a retry"),
        (Flaw::KeepsOneSavepoint, b"abcde", "nested savepoints"),
        (Flaw::ReleasesNothing, b"abcde", "nested savepoints"),
        (Flaw::LeavesTheTail, b"abcde", "an extra item at index 5"),
        (Flaw::BlamesTheItemBefore, b"abc!de", "`culprit`"),
        (Flaw::BlamesTheItemAfter, b"abc!de", "`culprit`"),
        (Flaw::WritesPreparedFromItsStart, b"abcde", "`write_prepared`"),
        (Flaw::None, b"!!", "no shouting"),
    ] {
        let complaint = complaint(flaw, bytes).unwrap_or_default();
        assert!(complaint.contains(words), "expected {words:?} in {complaint:?}");
    }
}

#[test]
fn the_sql_writers_pass_the_check_with_a_row_that_they_refuse() {
    fn check<W: Writer<(u32,)>>(writer: fn() -> W) {
        let make = |test: &Test| {
            test.execute("CREATE TABLE IF NOT EXISTS ids (id BIGINT CHECK (id <> 3))");
            writer()
        };
        let observe = |test: &Test| assert_eq!(ids(test), [1, 2, 4, 5]);
        Test::new().check_writer(&[1, 2, 3, 4, 5].map(|id| (id,)), make, observe);
    }
    check(|| Table::new("ids"));
    check(|| SqlWriter::new("INSERT INTO ids VALUES ($1)"));
}

#[test]
fn a_writer_that_cannot_roll_back_is_not_called_again_although_it_says_transparent() {
    struct Poster(PathBuf);

    impl Writer<u32> for Poster {
        type Error = &'static str;
        type Checkpoint = ();
        type Recovery = recovery::Irreversible;

        const TRANSPARENT: bool = true;

        fn open(&mut self, _: Option<()>, _: &Context<'_>) -> batch_core::Result<()> {
            Ok(())
        }

        fn write(&mut self, ids: &[u32], _: &Context<'_>) -> Result<(), Fault<&'static str>> {
            let before = std::fs::read_to_string(&self.0).unwrap();
            std::fs::write(&self.0, format!("{before}{ids:?}")).unwrap();
            Err(Fault::Record("refused"))
        }

        fn checkpoint(&mut self) -> batch_core::Result<()> {
            Ok(())
        }
    }

    #[step]
    fn post(log: &str) -> impl ChunkStep {
        read(numbers::with(3)).write(Poster(log.into()))
    }

    let (_, mut test) = world_and_test();
    let log = test.file("calls", "");
    assert!(test.run(post::with(log.to_str().unwrap())).failed().contains("refused"));
    assert_eq!(std::fs::read_to_string(log).unwrap(), "[1, 2, 3]");
}

#[test]
fn a_wrapper_that_drops_the_savepoints_of_a_tuple_is_caught() {
    struct Wrapper<W>(W);

    impl<W: Writer<u32>> Writer<u32> for Wrapper<W> {
        type Error = W::Error;
        type Checkpoint = W::Checkpoint;
        type Recovery = W::Recovery;

        fn open(
            &mut self,
            from: Option<W::Checkpoint>,
            context: &Context<'_>,
        ) -> batch_core::Result<()> {
            self.0.open(from, context)
        }

        fn write(&mut self, ids: &[u32], context: &Context<'_>) -> Result<(), Fault<W::Error>> {
            self.0.write(ids, context)
        }

        fn checkpoint(&mut self) -> batch_core::Result<W::Checkpoint> {
            self.0.checkpoint()
        }

        fn finish(&mut self, context: &Context<'_>) -> batch_core::Result<()> {
            self.0.finish(context)
        }

        fn publish(&mut self) -> batch_core::Result<()> {
            self.0.publish()
        }
    }

    #[writer(idempotent)]
    fn put(_ids: &[u32]) {}

    let make = |test: &Test| Wrapper((JsonLinesWriter::to(test.path("out")), put::with()));
    let observe = |test: &Test| std::fs::read(test.path("out")).unwrap();
    let checked = std::panic::catch_unwind(|| Test::new().check_writer(&[1, 2], make, observe));
    assert!(
        checked.unwrap_err().downcast::<String>().unwrap().contains("does not pass `savepoint`")
    );

    #[step]
    fn both(file: &Path) -> impl ChunkStep {
        let writer = Wrapper((JsonLinesWriter::to(file), put::with()));
        read(numbers::with(3)).write(writer).skip(1, when!(_))
    }

    let (_, mut test) = world_and_test();
    let file = test.path("out");
    assert!(test.run(both::with(&file)).failed().contains("does not pass `savepoint`"));
    assert!(!file.exists());
}
