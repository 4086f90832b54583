//! Skipped records, a page at a time or as a file, however many there are.

use axum::body::{Body, Bytes};
use axum::extract::Query;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use http_body_util::channel::{Channel, Sender};

use super::error::{HttpError, HttpResult};
use super::extract::AppState;
use super::operations::page_size;
use crate::model::RawFile;
use crate::repository::{Overview, SkipCursor, is_named};
use crate::{Error, Result, SkippedRecord};

/// A record, and the cursor that leads on from it.
pub(super) type Numbered = (SkipCursor, SkippedRecord);

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(crate) struct SkipQuery {
    pub only: Option<String>,
    pub step: String,
    pub number: u64,
    pub limit: Option<usize>,
}

impl SkipQuery {
    /// The records after `step` and `number`, and where the next page begins.
    pub fn page(
        &self,
        state: &AppState,
        of: &Overview,
    ) -> HttpResult<(Vec<Numbered>, Option<SkipCursor>)> {
        let (steps, limit) = (self.steps(state, of)?, page_size(self.limit)?);
        let mut cursor = self.cursor(self.number);
        let mut found = Vec::new();
        while found.len() <= limit {
            let more = state.repository.skips_after(&of.execution.instance, &steps, &cursor)?;
            let Some((last, _)) = more.last() else { break };
            cursor = last.clone();
            found.extend(more);
        }
        let next = (found.len() > limit).then(|| found[limit - 1].0.clone());
        found.truncate(limit);
        Ok((found, next))
    }

    /// The record at `step` and `number`.
    pub fn one(&self, state: &AppState, of: &Overview) -> HttpResult<SkippedRecord> {
        let (steps, before) = ([self.step.clone()], self.cursor(self.number.saturating_sub(1)));
        let after = state.repository.skips_after(&of.execution.instance, &steps, &before)?;
        let found = after.into_iter().find(|(at, _)| at.number == self.number);
        Ok(found.ok_or_else(|| HttpError::not_found("such skipped record"))?.1)
    }

    fn cursor(&self, number: u64) -> SkipCursor {
        // A database holds no larger number.
        SkipCursor { step: self.step.clone(), number: number.min(i64::MAX.unsigned_abs()) }
    }

    /// The steps that have skipped something, or those of them that `only` names.
    fn steps(&self, state: &AppState, of: &Overview) -> Result<Vec<String>> {
        let mut all = state.repository.steps_with_skips(&of.execution.instance)?;
        all.retain(|(step, site)| self.only.as_ref().is_none_or(|name| is_named(step, site, name)));
        Ok(all.into_iter().map(|(step, _)| step).collect())
    }
}

/// All the records: in the input's own form if `RAW`, and otherwise as JSON lines.
pub(super) async fn download<const RAW: bool>(
    state: AppState,
    of: Overview,
    query: Query<SkipQuery>,
) -> HttpResult {
    let steps = query.steps(&state, &of)?;
    // Not `.csv`, which would open in a spreadsheet that runs whatever formula a record holds.
    let name = format!("skips-{}.{}", of.execution.id, if RAW { "txt" } else { "jsonl" });
    let (mut raw, mut cursor) = (RawFile::default(), Some(SkipCursor::default()));
    let mut next_piece = move || -> Result<Option<Vec<u8>>> {
        let Some(after) = cursor.take() else { return Ok(None) };
        let records = state.repository.skips_after(&of.execution.instance, &steps, &after)?;
        if records.is_empty() {
            return Ok(RAW.then(|| raw.closing().into()));
        }
        let mut piece = Vec::new();
        for (at, record) in records {
            cursor = Some(at);
            piece.extend(match RAW {
                true => {
                    raw.next(record).map_err(|error| error.advise("Choose one step with `only`"))?
                }
                false => (serde_json::to_string(&record).map_err(Error::new)? + "\n").into(),
            });
        }
        Ok(Some(piece))
    };
    // Before the response begins, while a failure can still be explained.
    let first = next_piece().map_err(HttpError::refused)?;
    let (sender, body) = Channel::new(1);
    tokio::spawn(send_pieces(first, next_piece, sender));
    let disposition = format!("attachment; filename=\"{name}\"");
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, &disposition)];
    Ok((headers, Body::new(body)).into_response())
}

/// Fetches each piece only when the client has room for it, and holds no thread in between.
async fn send_pieces(
    mut piece: Option<Vec<u8>>,
    mut next: impl FnMut() -> Result<Option<Vec<u8>>> + Send + 'static,
    mut sender: Sender<Bytes, Error>,
) {
    while let Some(bytes) = piece
        && sender.send_data(bytes.into()).await.is_ok()
    {
        let fetching = tokio::task::spawn_blocking(move || Ok((next()?, next)));
        match fetching.await.map_err(Error::new).flatten() {
            Ok(fetched) => (piece, next) = fetched,
            // Breaking the connection off tells the client that it does not have the whole.
            Err(error) => {
                tracing::error!("a download broke off: {error}");
                return sender.abort(error);
            }
        }
    }
}
