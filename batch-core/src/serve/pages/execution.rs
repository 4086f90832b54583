//! One execution, its partitions and its skipped records.

use serde_json::{Value, json};

use super::drawing::Drawing;
use super::steps::Steps;
use super::templates::shortened;
use super::{Page, heading};
use crate::flow::graph::Graph;
use crate::repository::Overview;
use crate::serve::message::{Answer, Fields, redirect};
use crate::serve::site::{Restart, page_size};
use crate::serve::skips::{self, Numbered};
use crate::{Execution, Result, Status};

const ATTEMPTS_SHOWN: u32 = 12;
const SKIPS_SHOWN: &[u8] = b"limit=5";
/// How many characters of a record, or of its error, a list shows.
const EXCERPT: usize = 200;

impl Page<'_> {
    pub fn execution(self, of: &Overview) -> Answer {
        let execution = self.site.repository().execution(of.execution.id)?;
        let steps = self.steps_of(&execution)?;
        let sites = steps.by_site();
        let job = self.site.app().job_named(&execution.job).ok();
        let attempts = self.site.repository().attempts(&execution.instance, ATTEMPTS_SHOWN)?;
        let latest = attempts.first().map_or(execution.id, |(id, _)| *id);
        let is_open = latest == execution.id
            && matches!(execution.status, Status::Failed | Status::Stopped | Status::Crashed);
        let total = steps.total();
        let skips = match total.counts.skipped {
            0 => Vec::new(),
            _ => skips::page(self.site, of, &Fields::parse(SKIPS_SHOWN))?.0,
        };
        self.show("execution.html", json!({
            "execution": heading(&execution),
            "error": execution.error,
            "warnings": execution.warnings,
            "is_known": job.is_some(),
            "is_stopping": execution.status == Status::Running && self.request.query.get("stopping").is_some(),
            "may_restart": is_open && job.is_some_and(|job| job.restartable),
            "may_abandon": is_open,
            "latest": latest,
            "attempts": attempts.iter().rev().map(|(id, _)| id).collect::<Vec<_>>(),
            "flow": job.map(|job| Drawing::of(&Graph::of(job), &sites, Some(execution.status))),
            "total": total,
            "rows": sites,
            "skips": excerpts(&skips),
        }))
    }

    pub fn steps(self, of: &Overview) -> Answer {
        let (query, execution) =
            (&self.request.query, self.site.repository().execution(of.execution.id)?);
        let (site, size) = (query.get("site").unwrap_or_default(), page_size(query)?);
        let steps = self.steps_of(&execution)?;
        let all = steps.at(site);
        let from = query.number("from")?.map_or(0, |from| from.min(all.len() as u64) as usize);
        self.show("steps.html", json!({
            "execution": heading(&execution),
            "site": site,
            "rows": all[from..].iter().take(size).map(|step| steps.row(&step.name, &[step])).collect::<Vec<_>>(),
            "count": all.len(),
            "previous": (from > 0).then(|| from.saturating_sub(size)),
            "next": (from + size < all.len()).then_some(from + size),
        }))
    }

    pub fn skips(self, of: &Overview) -> Answer {
        let query = &self.request.query;
        let (found, next) = skips::page(self.site, of, query)?;
        let steps = self.site.repository().steps_with_skips(&of.execution.instance)?;
        let sites: std::collections::BTreeSet<_> = steps.iter().map(|(_, site)| site).collect();
        self.show(
            "skips.html",
            json!({
                "execution": heading(&of.execution),
                "skips": excerpts(&found),
                "sites": sites,
                "only": query.get("only").unwrap_or_default(),
                "is_first": query.get("step").is_none(),
                "next": next,
            }),
        )
    }

    pub fn skip(self, of: &Overview) -> Answer {
        let record = skips::one(self.site, of, &self.request.query)?;
        self.show("skip.html", json!({ "execution": heading(&of.execution), "record": record }))
    }

    pub fn restart(self, of: &Overview, form: &Fields) -> Answer {
        let how = Restart {
            rerun: form.get("rerun").map(str::to_owned).into_iter().collect(),
            accept_changes: form.get("accept-changes").is_some(),
        };
        Ok(redirect(&format!("/executions/{}", self.site.restart(of, how)?)))
    }

    fn steps_of(self, execution: &Execution) -> Result<Steps<'_>> {
        let mut spans = std::collections::HashMap::new();
        // A first execution's steps start from nothing, which spares reading thousands of them again.
        if self.site.repository().attempts(&execution.instance, 2)?.len() > 1 {
            spans = self.site.repository().spans(execution)?;
        }
        Ok(Steps { execution, spans })
    }
}

fn excerpts(skips: &[Numbered]) -> Vec<Value> {
    let excerpt = |(at, record): &Numbered| {
        json!({
            "at": at, "stage": record.stage, "place": record.place,
            "error": shortened(&record.error, EXCERPT), "raw": shortened(&record.text(), EXCERPT),
        })
    };
    skips.iter().map(excerpt).collect()
}
