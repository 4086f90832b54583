//! The templates, which are part of the binary.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};

use super::Page;
use crate::{Error, Result};

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../templates/", $name)))),*] };
}

pub(in crate::serve) struct Templates(Environment<'static>);

impl Templates {
    pub fn load() -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| minijinja::AutoEscape::Html);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_filter("grouped", |number: u64| indicatif::HumanCount(number).to_string());
        environment.add_filter("shortened", |text: &str, longest: usize| shortened(text, longest));
        let files = files!(
            "layout.html",
            "parts.html",
            "jobs.html",
            "job.html",
            "history.html",
            "execution.html",
            "steps.html",
            "skips.html",
            "skip.html",
            "sign-in.html",
            "error.html"
        );
        for (name, source) in files {
            environment.add_template(name, source).map_err(Error::wrap)?;
        }
        for (name, source) in [
            ("style", include_str!("../templates/style.css")),
            ("script", include_str!("../templates/live.js")),
        ] {
            environment.add_global(name, minijinja::Value::from_safe_string(source.to_owned()));
        }
        Ok(Self(environment))
    }

    pub fn render(&self, page: &Page) -> Result<String> {
        let template = self.0.get_template(page.template).map_err(Error::wrap)?;
        template.render(Serde(&page.data)).map_err(Error::wrap)
    }
}

pub(super) fn shortened(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
