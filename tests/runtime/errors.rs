//! What an error keeps on its way out of a job: its causes, its kind, its stage and its advice.

use std::io;

use anyhow::Context as _;
use batch_core::database::rusqlite;
use batch_core::prelude::*;
use batch_core::{Action, BoxError, Error, ErrorKind, Stage};

use crate::operator::*;
use crate::support::*;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("account {0} is closed")]
struct Closed(u32);

#[derive(Debug, thiserror::Error)]
enum Wrapper {
    #[error(transparent)]
    Transparent(Error),
    #[error("posting")]
    Source(#[source] Error),
}

/// The error in each of the ways that user code may pass it on.
fn dressed(error: &Error) -> [Error; 6] {
    [
        Error::wrap(anyhow::Error::new(error.clone())),
        Error::wrap(anyhow::Error::new(error.clone()).context("posting")),
        Error::wrap(BoxError::from(anyhow::Error::new(error.clone()))),
        Error::wrap(Wrapper::Transparent(error.clone())),
        Error::wrap(Wrapper::Source(error.clone())),
        Error::wrap(io::Error::other(error.clone())),
    ]
}

#[test]
fn it_is_one_word_that_converts_from_text_and_boxes() {
    assert_eq!(size_of::<batch_core::Result<()>>(), size_of::<usize>());
    let convert = |way| -> batch_core::Result<()> {
        match way {
            0 => Err("account 7 is closed")?,
            1 => Err(Closed(7).to_string())?,
            _ => Err(BoxError::from(Closed(7)))?,
        }
    };
    assert_eq!(
        [0, 1, 2].map(|way| convert(way).unwrap_err().to_string()),
        ["account 7 is closed"; 3]
    );
    assert_eq!(convert(2).unwrap_err().downcast_ref(), Some(&Closed(7)));
}

#[test]
fn the_kind_the_cause_and_the_advice_survive_any_wrapper() {
    let error = Error::transient(Closed(7)).suggest("go on", [Action::AcceptChanges]);
    for wrapped in dressed(&error).iter().flat_map(dressed) {
        assert_eq!((wrapped.kind(), wrapped.advice()), (ErrorKind::Transient, error.advice()));
        assert_eq!(wrapped.downcast_ref(), Some(&Closed(7)), "{wrapped}");
        assert_eq!(
            wrapped.to_string().replace("posting: ", ""),
            "account 7 is closed. Go on with `Launch::restart(ID).accept_changes()`"
        );
    }
}

#[test]
fn neither_other_words_nor_transient_hide_a_stop_an_outage_or_a_refusal() {
    for kind in [ErrorKind::Stopped, ErrorKind::Transient, ErrorKind::Changed] {
        let error = Error::with_kind(kind, "it").suggest("go on", [Action::AcceptChanges]);
        for inner in dressed(&error) {
            let outer = Error::new("no price").caused_by(anyhow::Error::new(inner.clone()));
            assert_eq!((outer.kind(), outer.advice()), (kind, error.advice()));
            assert_eq!(Error::transient(inner).kind(), kind);
        }
    }
    let outage = Error::with_kind(ErrorKind::Transient, "away").caused_by(Error::new("it"));
    assert_eq!(outage.kind(), ErrorKind::Transient);
}

#[test]
fn advice_names_the_execution_even_if_that_is_refused_before_its_body() {
    let app = Night::new().app.job::<posting>();
    app.launch(posting::with(0)).unwrap_err();
    let error = app.launch(Launch::restart(1).leave_behind("absent")).unwrap_err();
    assert!(error.to_string().ends_with("with `Repository::execution(2)`"), "{error}");
}

#[test]
fn a_printed_chain_has_no_cause_but_the_real_ones() {
    let chain = |error| Vec::from_iter(anyhow::Error::new(error).chain().map(|it| it.to_string()));
    assert_eq!(chain(Error::with_kind(ErrorKind::Stopped, "stopped")), ["stopped"]);
    assert_eq!(
        chain(Error::transient(Closed(7)).context("posting")),
        ["posting: account 7 is closed", "account 7 is closed"]
    );
}

#[step]
fn post(way: u32, transaction: &Transaction) -> anyhow::Result<()> {
    match way {
        0 => Err(Closed(7).into()),
        1 => std::fs::read("no/such/file").map(drop).context("reading"),
        _ => Ok(transaction.execute_batch("DELETE FROM nowhere")?),
    }
}

#[job]
fn posting(way: u32) -> JobResult {
    if let Err(failure) = partition([way], |way| post(*way)) {
        act("alert")?;
        return Err(failure);
    }
    Ok(())
}

#[test]
fn a_launch_and_the_test_kit_give_the_cause() {
    let ((_, app), (_, mut test)) = (world_and_app(), world_and_test());
    let mut errors = |way| {
        [app.launch(posting::with(way)).unwrap_err(), test.run(posting::with(way)).error.unwrap()]
    };
    for error in errors(0) {
        assert_eq!(error.downcast_ref(), Some(&Closed(7)));
        assert!(error.to_string().ends_with("step `post[0]`: account 7 is closed"), "{error}");
    }
    for error in errors(1) {
        assert_eq!(error.downcast_ref().map(io::Error::kind), Some(io::ErrorKind::NotFound));
    }
    for error in errors(2) {
        let cause = error.downcast_ref::<rusqlite::Error>().unwrap();
        assert!(cause.to_string().contains("no such table: nowhere"), "{cause}");
    }
}

#[step]
fn consume() -> batch_core::Result<()> {
    Err(Error::with_kind(ErrorKind::Changed, "the topic was made anew")
        .suggest("restore it", [])
        .suggest("read it from its start", [Action::RERUN]))
}

#[test]
fn a_connectors_advice_is_completed_stored_and_sent() {
    let night = Night::new();
    let error = night.app.launch(consume::with()).unwrap_err();
    let text = "step `consume`: the topic was made anew. Restore it; or read it from its start with \
                `Launch::restart(1).rerun(\"consume\")`";
    assert_eq!(error.to_string(), format!("execution 1 of `consume`: {text}"));
    let rerun = Action::Rerun { step: Some("consume".into()) };
    assert_eq!(error.advice()[1].actions, [Action::Restart, rerun]);

    let stored = night.app.open_repository().unwrap().execution(1).unwrap();
    assert_eq!(stored.error_with_advice().unwrap(), text);
    assert_eq!(stored.advice, error.advice());

    let sent: Error = serde_json::from_value(serde_json::to_value(&error).unwrap()).unwrap();
    assert_eq!((sent.kind(), sent.to_string()), (ErrorKind::Changed, error.to_string()));
}

#[test]
fn the_error_of_a_worker_of_the_first_release_is_understood() {
    let error: Error = serde_json::from_str(r#"{"kind":"Changed","message":"gone"}"#).unwrap();
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Changed, "gone".into()));
}

#[test]
fn a_failed_reader_or_writer_is_named() {
    #[step]
    fn copy(path: &Path) -> impl ChunkStep {
        read(Lines::from(path)).write(insert::with())
    }
    let night = Night::new();
    let error = night.app.launch(copy::with(Path::new("no/such/file"))).unwrap_err();
    assert_eq!(error.stage(), Some((Stage::Read, "Lines")), "{error}");
    assert_eq!(error.downcast_ref().map(io::Error::kind), Some(io::ErrorKind::NotFound));

    night.world.fail("a3", 1);
    let error = night.app.launch(fill::with("a")).unwrap_err();
    assert_eq!(error.stage(), Some((Stage::Write, "insert")));
    assert_eq!(
        error.to_string(),
        "execution 2 of `fill`: step `fill`: writer `insert`: writing 2 items from four_rows, \
         item 3: a3 failed"
    );
}
