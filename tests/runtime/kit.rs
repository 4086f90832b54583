//! The test kit itself.

use batch_core::item::{Fault, Reader, Trail, Writer, recovery};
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
