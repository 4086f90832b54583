//! Compares the `:name` placeholders of a statement with an item type, before there is an item.

use serde::Serialize;

use crate::database::driver::{SyntaxRules, Translation};
use crate::error::catching;
use crate::item::Description;
use crate::record::Value;
use crate::record::{FieldVisitor, Flattener};
use crate::{Error, Result};

/// Refuses a placeholder that the writer's items are sure to lack. Any doubt is left to the first item.
pub(crate) fn check_placeholders(statement: &str, stages: &[Description]) -> Result<()> {
    let [reader, .., writer] = stages else { return Ok(()) };
    let Some((item, read)) = reader.gives.and_then(|item| Some((item, (item.fields)()?))) else {
        return Ok(());
    };
    let mut unknown = placeholders(statement);
    unknown.retain(|name| !read.contains(&name.as_str()));
    if unknown.is_empty() {
        return Ok(());
    }
    // A field may be written under another name than it is read, or not be read at all. If a
    // processor turns the items into another type, the writer has no names for the example.
    let Some(written) = (item.example)().and_then(|item| (writer.field_names)(&*item)) else {
        return Ok(());
    };
    match unknown.iter().find(|name| !written.contains(name)) {
        Some(name) => Err(Error::new(format!(
            "the statement uses `:{name}`, but the item's fields are {written:?}. Correct the placeholder, or add the field"
        ))),
        None => Ok(()),
    }
}

/// Those that the statement has whichever database it goes to.
fn placeholders(statement: &str) -> Vec<String> {
    let with_every_quote = SyntaxRules {
        backtick_names: true,
        bracket_names: true,
        backslash_escapes: true,
        postgres_strings: true,
        nested_comments: true,
        hash_comments: true,
        ..SyntaxRules::STANDARD
    };
    let [mut names, others] = [SyntaxRules::STANDARD, with_every_quote]
        .map(|rules| Translation::of(statement, &rules).unwrap_or_default().names);
    names.retain(|name| others.contains(name));
    names
}

pub(super) fn field_names(item: &impl Serialize) -> Option<Vec<String>> {
    let mut names = Names(Vec::new());
    catching(|| Flattener::default().flatten(item, &mut names)).ok()?;
    Some(names.0)
}

struct Names(Vec<String>);

impl FieldVisitor for Names {
    fn put(&mut self, name: Option<&str>, _: Value<'_>) -> Result<()> {
        self.0.extend(name.map(str::to_owned));
        Ok(())
    }

    fn omit(&mut self, name: &str) {
        self.0.push(name.to_owned());
    }
}
