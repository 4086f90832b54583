//! Matching the names of a file's columns with the fields of the item.

use std::collections::HashSet;

use serde::de::DeserializeOwned;

use crate::connectors::input::values::{Mapping, Shape, find_name};

/// Which column goes to which field of a `T`, or why that cannot be said.
pub(super) fn map_columns<T: DeserializeOwned>(names: &[String]) -> Result<Mapping, String> {
    let named = names.iter().map(|name| name.trim()).enumerate();
    let named: Vec<_> = named.filter(|(_, name)| !name.is_empty()).collect();
    let fields = match Shape::of::<T>() {
        Shape::Struct(fields) => fields,
        Shape::Map | Shape::Any => return by_key(&named, &[]),
        _ => return Ok(Mapping::InOrder { spare: usize::MAX }),
    };
    let Some(numbers) = Shape::field_numbers::<T>(fields) else { return by_key(&named, fields) };
    let mut candidates = vec![Vec::new(); numbers.iter().max().map_or(0, |last| last + 1)];
    for (column, name) in named {
        match find_name(fields, name) {
            Some(found) => candidates[numbers[found]].push((column, fields[found] == name)),
            None if Shape::ignores_unknown::<T>() => {}
            None => return Err(format!("the column `{name}` is not one of {fields:?}")),
        }
    }
    let choose = |(number, mut columns): (usize, Vec<(usize, bool)>)| {
        let field =
            numbers.iter().position(|other| *other == number).map_or("", |name| fields[name]);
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
    candidates.into_iter().enumerate().map(choose).collect::<Result<_, _>>().map(Mapping::Columns)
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
