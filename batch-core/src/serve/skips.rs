//! Skipped records, a page at a time or as a file, however many there are.

use hyper::StatusCode;
use hyper::header::CONTENT_DISPOSITION;

use super::message::{Answer, Body, Fields, Problem, response, with_header};
use super::site::{Site, page_size};
use crate::model::RawFile;
use crate::repository::{Overview, SkipCursor, is_named};
use crate::{Error, Result, SkippedRecord};

/// A record, and the cursor that leads on from it.
pub(super) type Numbered = (SkipCursor, SkippedRecord);

/// The records after the query's `step` and `number`, and where the next page begins.
pub(super) fn page(
    site: &Site,
    of: &Overview,
    query: &Fields,
) -> Answer<(Vec<Numbered>, Option<SkipCursor>)> {
    let (steps, limit) = (steps(site, of, query)?, page_size(query)?);
    let mut cursor = cursor(query)?;
    let mut found = Vec::new();
    while found.len() <= limit {
        let more = site.repository().skips_after(&of.execution.instance, &steps, &cursor)?;
        let Some((last, _)) = more.last() else { break };
        cursor = last.clone();
        found.extend(more);
    }
    let next = (found.len() > limit).then(|| found[limit - 1].0.clone());
    found.truncate(limit);
    Ok((found, next))
}

/// The record at the query's `step` and `number`.
pub(super) fn one(site: &Site, of: &Overview, query: &Fields) -> Answer<SkippedRecord> {
    let SkipCursor { step, number } = cursor(query)?;
    let before = SkipCursor { step: step.clone(), number: number.saturating_sub(1) };
    let found =
        site.repository().skips_after(&of.execution.instance, &[step], &before)?.into_iter().next();
    found
        .filter(|(at, _)| at.number == number)
        .map(|(_, record)| record)
        .ok_or_else(|| Problem::not_found("such skipped record"))
}

pub(super) fn download(site: &Site, of: &Overview, query: &Fields, form: &str) -> Answer {
    let (runs, instance, steps) =
        (site.runs.clone(), of.execution.instance.clone(), steps(site, of, query)?);
    let mut raw = (form == "raw").then(RawFile::default);
    // Not `.csv`, which would open in a spreadsheet that runs whatever formula a record holds.
    let name = format!("skips-{}.{}", of.execution.id, if raw.is_some() { "txt" } else { "jsonl" });
    let mut cursor = Some(SkipCursor::default());
    let mut next_piece = move || -> Result<Option<Vec<u8>>> {
        let Some(after) = cursor.take() else { return Ok(None) };
        let records = runs.repository.skips_after(&instance, &steps, &after)?;
        if records.is_empty() {
            return Ok(raw.as_ref().map(|file| file.closing().into()));
        }
        let mut piece = Vec::new();
        for (at, record) in records {
            cursor = Some(at);
            piece.extend(match &mut raw {
                Some(file) => file
                    .next(record)
                    .map_err(|error| error.advise("Choose one step with `only`"))?,
                None => (serde_json::to_string(&record).map_err(Error::new)? + "\n").into(),
            });
        }
        Ok(Some(piece))
    };
    // Before the response begins, while a failure can still be explained.
    let first = next_piece().map_err(Problem::refused)?;
    let pieces =
        first.map(Ok).into_iter().chain(std::iter::from_fn(move || next_piece().transpose()));
    let file = response(StatusCode::OK, "application/octet-stream", Body::Pieces(Box::new(pieces)));
    Ok(with_header(file, CONTENT_DISPOSITION, &format!("attachment; filename=\"{name}\"")))
}

fn cursor(query: &Fields) -> Answer<SkipCursor> {
    Ok(SkipCursor {
        step: query.get("step").unwrap_or_default().to_owned(),
        number: query.number("number")?.unwrap_or(0),
    })
}

/// The steps that have skipped something, or those of them that the query's `only` names.
fn steps(site: &Site, of: &Overview, query: &Fields) -> Result<Vec<String>> {
    let all = site.repository().steps_with_skips(&of.execution.instance)?.into_iter();
    let wanted =
        all.filter(|(step, site)| query.get("only").is_none_or(|name| is_named(step, site, name)));
    Ok(wanted.map(|(step, _)| step).collect())
}
