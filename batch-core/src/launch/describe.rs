//! A job as JSON, as `jobs` and the API show it.

use serde_json::{Value, json};

use crate::App;
use crate::flow::JobDefinition;
use crate::parameters::Parameter;

impl App {
    pub(crate) fn describe(&self, job: &JobDefinition) -> Value {
        let (schedules, next_fire) = self.describe_schedules(job.name);
        json!({
            "name": job.name,
            "description": job.doc.trim(),
            "schedules": schedules,
            "next_fire": next_fire,
            "parameters": (job.parameters)().iter().map(describe_parameter).collect::<Value>(),
        })
    }

    /// The job's schedules, and the first of their next fires.
    #[cfg(feature = "serve")]
    fn describe_schedules(&self, job: &str) -> (Vec<Value>, Option<String>) {
        let now = jiff::Timestamp::now();
        let schedules = self.schedules_of(job).map(|schedule| schedule.describe(now));
        (schedules.collect(), self.next_fire(job, now).map(|fire| fire.to_string()))
    }

    #[cfg(not(feature = "serve"))]
    fn describe_schedules(&self, _: &str) -> (Vec<Value>, Option<String>) {
        (Vec::new(), None)
    }
}

fn describe_parameter(parameter: &Parameter) -> Value {
    let Parameter { name, doc, identifying, required, list, default, choices, .. } = parameter;
    json!({
        "name": name, "description": doc.trim(), "identifying": identifying, "required": required,
        "list": list, "default": default, "choices": choices,
    })
}
