//! An app's schedules.

use jiff::Timestamp;

use crate::flow::Trigger;
use crate::{App, Call, Fire, Job, Schedule};

impl App {
    /// Adds a job, and has `serve` make this call at each fire. A job may have several schedules.
    ///
    /// The function must depend on the fire alone: it is also called to check the schedule, and by
    /// every server that shares the repository.
    ///
    /// ```
    /// use batch_core::prelude::*;
    /// # #[step] fn bill(day: Date, region: String) {}
    /// # #[job] fn billing(day: Date, region: String) -> JobResult { bill(day, region)?; Ok(()) }
    ///
    /// let app = App::new().schedule::<billing>(
    ///     schedule!("0 30 2 * * *", zone = "Europe/Berlin"),
    ///     |fire| billing::with(fire.day_before(), "eu".into()),
    /// );
    /// ```
    pub fn schedule<J: Job>(
        self,
        schedule: Schedule,
        call: impl Fn(&Fire) -> Call<J::Output> + Send + Sync + 'static,
    ) -> Self {
        let mut app = self.job::<J>();
        app.triggers.push(Trigger::new::<J>(schedule, call));
        app
    }

    pub(crate) fn next_fire(&self, job: &str, now: Timestamp) -> Option<Fire> {
        self.schedules_of(job)
            .filter_map(|schedule| schedule.next_after(now))
            .min_by_key(Fire::timestamp)
    }

    pub(crate) fn schedules_of(&self, job: &str) -> impl Iterator<Item = &Schedule> {
        let own = self.triggers.iter().filter(move |trigger| trigger.job.name == job);
        own.map(|trigger| &trigger.schedule)
    }
}
