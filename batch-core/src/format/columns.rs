//! Matching the names of a file's columns with the fields of the item.

use std::collections::HashSet;

use crate::record::decode::Mapping;
use crate::record::{Cause, DataType, Field, Mismatch, Schema, excerpt, find_name};

/// Which column goes to which field of an item, or why that cannot be said.
pub(super) fn map_columns(schema: &Schema, names: &[String]) -> Result<Mapping, String> {
    let named = names.iter().map(|name| name.trim()).enumerate();
    let named: Vec<_> = named.filter(|(_, name)| !name.is_empty()).collect();
    match schema.data_type {
        DataType::Struct(_) if schema.is_numbered => {}
        DataType::Struct(_) | DataType::Map(_) | DataType::Any => {
            return by_key(&named, schema.names);
        }
        _ => return Ok(Mapping::InOrder { spare: usize::MAX }),
    }
    let mut candidates = vec![Vec::new(); schema.fields().len()];
    for (column, name) in named {
        match schema.position(name) {
            Some(found) => candidates[found].push((column, schema.names.contains(&name))),
            None if schema.ignores_unknown => {}
            None => return Err(format!("the column `{name}` is not one of {:?}", schema.names)),
        }
    }
    let choose = |(field, mut columns): (&Field, Vec<(usize, bool)>)| {
        let field = field.names[0];
        if columns.iter().any(|&(_, is_exact)| is_exact) {
            columns.retain(|&(_, is_exact)| is_exact);
        }
        match columns[..] {
            [] => Ok(Err(field)),
            [(column, _)] => Ok(Ok(column)),
            [(first, _), (second, _), ..] => Err(format!(
                "columns {} and {} could both be `{field}`. Rename one",
                first + 1,
                second + 1
            )),
        }
    };
    schema
        .fields()
        .iter()
        .zip(candidates)
        .map(choose)
        .collect::<Result<_, _>>()
        .map(Mapping::Columns)
}

/// For a map, and for a struct that reads itself in a way of its own.
fn by_key(named: &[(usize, &str)], fields: &[&str]) -> Result<Mapping, String> {
    let mut seen = HashSet::new();
    let key = |&(column, name): &(usize, &str)| {
        let key = find_name(fields, name).map_or(name, |field| fields[field]).to_owned();
        if seen.insert(key.clone()) {
            Ok((key, column))
        } else {
            Err(format!("two columns are named {name:?}. Rename one"))
        }
    };
    named.iter().map(key).collect::<Result<_, _>>().map(Mapping::Keyed)
}

/// What is wrong with the columns of these names, if they are to blame and not one row.
pub(super) fn columns_problem(mismatch: &Mismatch, names: &[String]) -> Option<String> {
    let (reason, advice) = match &*mismatch.0 {
        Cause::Missing(field) => (
            format!("there is no column `{field}`"),
            ". Add it, or mark the field `#[serde(default)]`",
        ),
        Cause::Unknown(..) | Cause::Twice(_) => (format!("the column {mismatch}"), ""),
        _ => return None,
    };
    Some(format!("{reason}. The columns are: {}{advice}", excerpt(&names.join(", "))))
}
