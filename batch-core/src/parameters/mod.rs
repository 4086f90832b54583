//! A job's parameters: what they are, and the one stored form of each value.
//!
//! A parameter's type needs only serde's two traits. Its `Deserialize` tells whether it is a list,
//! a flag or a choice, and reads it from text.

mod given;
mod shape;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use serde_json::Value;

use crate::item::Stored;
use crate::model::Arguments;
use crate::model::encode_argument;
use crate::storage::Location;
use crate::{Error, Result};
use given::Given;
use shape::Shape;

/// One parameter of a job, as `#[job]` describes it to the command line and the dashboard.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name, in kebab case.
    pub name: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// Whether another value makes another instance.
    pub identifying: bool,
    /// Whether a launch must give it.
    pub required: bool,
    /// Whether it takes several values.
    pub list: bool,
    /// Whether it is a `bool`, which is true when given with no value.
    pub flag: bool,
    /// Its default, as one would type it.
    pub default: Option<String>,
    /// The values of an enum, in kebab case.
    pub choices: Vec<String>,
    /// A word for its value in help, such as `DATE`, `PATH` or `NUMBER`.
    pub hint: String,
    when_absent: Option<fn() -> Result<Value>>,
    read: fn(&Value) -> Result<Value>,
    validate: fn(&Value) -> Result<()>,
}

impl Parameter {
    #[doc(hidden)]
    pub fn new<T: Stored>(name: &'static str, doc: &'static str, identifying: bool) -> Self {
        let Shape { optional, list, flag, choices, hint } = Shape::of::<T>();
        let flag = flag && !list;
        let when_absent: Option<fn() -> Result<Value>> = match (optional, flag) {
            (true, _) => Some(|| Ok(Value::Null)),
            (false, true) => Some(|| Ok(Value::Bool(false))),
            (false, false) => None,
        };
        Self {
            name,
            doc,
            identifying,
            required: when_absent.is_none(),
            list,
            flag,
            default: None,
            choices,
            hint,
            when_absent,
            read: |value| encode_argument(&T::deserialize(Given(value)).map_err(Error::new)?),
            validate: |_| Ok(()),
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_default(self, default: fn() -> Result<Value>) -> Self {
        let text = default().ok().as_ref().map(text_of);
        let choice = text.as_deref().map(shape::kebab).filter(|text| self.choices.contains(text));
        Self { required: false, default: choice.or(text), when_absent: Some(default), ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_validation(self, validate: fn(&Value) -> Result<()>) -> Self {
        Self { validate, ..self }
    }

    /// The stored form of the value, or of the default. A refusal calls the parameter `name`.
    pub(crate) fn canonical(&self, name: &str, given: Option<Value>) -> Result<Value> {
        let (what, given) = match (given, self.when_absent) {
            (Some(given), _) => ("value", given),
            (None, Some(default)) => ("default", default()?),
            (None, None) => return Err(Error::usage(format!("parameter `{name}` is required"))),
        };
        let invalid = |reason| {
            Error::usage(format!("invalid {what} {:?} for `{name}`: {reason}", text_of(&given)))
        };
        let value = (self.read)(&given).map_err(invalid)?;
        (self.validate)(&value).map_err(invalid)?;
        Ok(value)
    }
}

/// What the function that `#[param(validate = …)]` names returns.
#[diagnostic::on_unimplemented(
    message = "`validate` needs a function that returns `Result<(), E>`, not `{Self}`",
    label = "the error tells the operator what is wrong with the value",
    note = "for example: `validate = |n| if *n > 0 {{ Ok(()) }} else {{ Err(\"must be 1 or more\") }}`"
)]
pub trait Verdict {
    /// The refusal, if it is one.
    fn into_result(self) -> Result<()>;
}

#[diagnostic::do_not_recommend]
impl<E: Display> Verdict for Result<(), E> {
    fn into_result(self) -> Result<()> {
        self.map_err(Error::new)
    }
}

/// Runs that function on a stored value.
pub fn validate<T: Stored, V: Verdict>(value: &Value, check: impl FnOnce(&T) -> V) -> Result<()> {
    check(&T::deserialize(value).map_err(Error::new)?).into_result()
}

/// The arguments of a launch, from the texts given for each parameter. Only a list has several.
pub(crate) fn from_text<'a>(
    parameters: &[Parameter],
    given: impl Fn(&Parameter) -> Option<Vec<&'a str>>,
) -> Arguments {
    let entry = |parameter: &Parameter| {
        let texts = given(parameter)?;
        let value = if parameter.list { texts.into() } else { Value::from(*texts.first()?) };
        Some((parameter.name.to_owned(), value))
    };
    parameters.iter().filter_map(entry).collect()
}

/// Applies defaults, validates, and gives equal values equal forms.
pub(crate) fn canonical(parameters: &[Parameter], mut arguments: Arguments) -> Result<Arguments> {
    if let Some(name) = arguments.keys().find(|name| parameters.iter().all(|it| it.name != *name)) {
        let names: Vec<_> = parameters.iter().map(|known| format!("`{}`", known.name)).collect();
        let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        return Err(Error::usage(format!("the job has no parameter `{name}`. It takes {names}")));
    }
    let entry = |parameter: &Parameter| {
        let name = parameter.name;
        Ok((name.to_owned(), parameter.canonical(name, arguments.remove(name))?))
    };
    parameters.iter().map(entry).collect()
}

fn text_of(value: &Value) -> String {
    match value {
        // A URL may have a password in it.
        Value::String(text) => Location::new(text).to_string(),
        Value::Array(elements) => elements.iter().map(text_of).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
