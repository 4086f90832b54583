//! Sorts PostgreSQL's errors into a record's own faults, outages and the rest.

use std::io;

use postgres::error::DbError;

use crate::{Error, ErrorKind, RecordError};

pub(super) fn explain(error: postgres::Error) -> Error {
    if let Some(reported) = error.as_db_error() {
        return explain_reported(reported).caused_by(error);
    }
    let cause =
        std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<io::Error>());
    // A bad certificate, and a message that cannot be encoded, also come as I/O errors.
    let broken = cause.is_some_and(|cause| {
        !matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput)
    });
    let kind = if broken || error.is_closed() { ErrorKind::Transient } else { ErrorKind::Failed };
    Error::wrap(error).into_kind(kind)
}

fn explain_reported(error: &DbError) -> Error {
    let mut text = error.message().to_owned();
    for more in [error.detail(), error.hint()].into_iter().flatten() {
        text = format!("{}. {}", text.trim_end_matches('.'), more.replace('\n', " "));
    }
    let code = error.code().code();
    match (code.get(..2).unwrap_or_default(), code) {
        (_, "23505") => RecordError::Duplicate(text).into(),
        // A sequence that has run out, and a COPY that the server cannot follow, would refuse every row.
        (_, "2200H" | "22P03" | "22P04") => Error::new(text),
        // The row has no partition to go to, and all those of its day or region would follow it.
        (_, "23514") if error.routine() == Some("ExecFindPartition") => {
            Error::new(text).advise("Create the partition, or a default one")
        }
        // Bad data, a constraint, a view's check option, or a trigger's RAISE EXCEPTION.
        ("22" | "23" | "44", _) | (_, "P0001") => RecordError::Refused(text).into(),
        // A value too large for an index.
        (_, "54000") if error.constraint().is_some() || text.contains("index row") => {
            RecordError::Refused(text).into()
        }
        // A pooler gives this code to all its troubles, and unlike the server names no source file.
        (_, "08P01") if error.file().is_some() => Error::new(text),
        // A primary that was demoted takes no writes, until the address leads to its successor.
        (_, "25006") => Error::with_kind(ErrorKind::Transient, text),
        // A lost connection, a deadlock, a server that is full, stopping or starting, or a timeout.
        ("08" | "40", _)
        | (_, "53300" | "55P03" | "57P01" | "57P02" | "57P03" | "57P05" | "25P03" | "25P04") => {
            Error::with_kind(ErrorKind::Transient, text)
        }
        _ => Error::new(text),
    }
}

pub(super) fn explain_connecting(error: postgres::Error) -> Error {
    let error = explain(error);
    let text = error.to_string();
    if text.contains("server does not support TLS") {
        error
            .advise("Turn TLS on at the server, or add `sslmode=disable` if the network is trusted")
    } else if text.contains("invalid peer certificate") {
        error.advise("Use the host name in the certificate, and give its authority's certificate as `sslrootcert`")
    } else {
        error
    }
}
