//! Matching the names of a file's columns with the fields of the item.

use serde::de::DeserializeOwned;

use crate::connectors::input::values::{Key, Mapping, Shape, find_name};

/// Which column goes to which field of a `T`, or why that cannot be said.
pub(super) fn map_columns<T: DeserializeOwned>(names: &[String]) -> Result<Mapping, String> {
    let named = || names.iter().enumerate().filter(|(_, name)| !name.trim().is_empty());
    let by_name = |(column, name): (usize, &String)| (Key::Name(name.trim().to_owned()), column);
    let fields = match Shape::of::<T>() {
        Shape::Struct(fields) => fields,
        Shape::Map | Shape::Any => {
            let mut seen = std::collections::HashSet::new();
            return match named().find(|(_, name)| !seen.insert(name.trim())) {
                Some((_, name)) => Err(format!("two columns are named {name:?}. Rename one")),
                None => Ok(Mapping::Keyed(named().map(by_name).collect())),
            };
        }
        _ => return Ok(Mapping::InOrder { spare: usize::MAX }),
    };
    let field_of: Vec<_> = names.iter().map(|name| find_name(fields, name.trim())).collect();
    let mut found = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let mut columns: Vec<_> =
            (0..names.len()).filter(|&column| field_of[column] == Some(index)).collect();
        if columns.iter().any(|&column| names[column].trim() == *field) {
            columns.retain(|&column| names[column].trim() == *field);
        }
        match columns[..] {
            [] => {}
            [column] => found.push((index, column)),
            [first, second, ..] => {
                let (first, second) = (first + 1, second + 1);
                return Err(format!(
                    "columns {first} and {second} could both be `{field}`. Rename one"
                ));
            }
        }
    }
    let numbered = Shape::numbers_fields::<T>(fields.len());
    let refused = if Shape::ignores_unknown::<T>() {
        None
    } else {
        named().find(|(column, _)| field_of[*column].is_none())
    };
    if numbered && refused.is_none() && found.len() == fields.len() {
        return Ok(Mapping::Columns(found.into_iter().map(|(_, column)| column).collect()));
    }
    let key = |index: usize| {
        if numbered { Key::Index(index as u64) } else { Key::Name(fields[index].into()) }
    };
    let keys = found.into_iter().map(|(index, column)| (key(index), column));
    Ok(Mapping::Keyed(refused.map(by_name).into_iter().chain(keys).collect()))
}
