//! What kind of parameter a type is.

use serde::de::DeserializeOwned;

use crate::record::{DataType, Names, Schema};

pub(super) struct Shape {
    pub optional: bool,
    pub list: bool,
    pub flag: bool,
    pub choices: Vec<String>,
    pub hint: String,
}

impl Shape {
    pub fn of<T: DeserializeOwned>() -> Self {
        let schema = Schema::of::<T>();
        let (list, value) = match &schema.data_type {
            DataType::List(element) => (true, Some(&**element).filter(|it| !it.is_optional)),
            DataType::Tuple(_) => (true, None),
            _ => (false, Some(&schema)),
        };
        let variants = value.filter(|value| matches!(value.data_type, DataType::Enum(_)));
        Self {
            optional: schema.is_optional,
            list,
            flag: schema.data_type == DataType::Bool,
            choices: variants.map(|value| choices(value.names)).unwrap_or_default(),
            hint: value.map_or("VALUE".into(), hint),
        }
    }
}

fn hint(value: &Schema) -> String {
    use DataType::{Bool, Decimal, Float, List, Map, Signed, Struct, Tuple, Unknown, Unsigned};
    match (&value.data_type, value.name) {
        (Signed(_) | Unsigned(_) | Float(_) | Decimal, _) => "NUMBER".into(),
        (List(_) | Tuple(_) | Map(_) | Struct(_), _) | (_, "Vec") => "JSON".into(),
        (Bool, _) => "BOOL".into(),
        (Unknown, _) => "VALUE".into(),
        (_, "String") => "TEXT".into(),
        (_, "PathBuf") => "PATH".into(),
        (_, name) => kebab(name).to_uppercase(),
    }
}

/// `FullLoad`, `FULL_LOAD` and `full-load` are all `full-load`.
pub(super) fn kebab(name: &str) -> String {
    heck::ToKebabCase::to_kebab_case(name)
}

/// How the variants are typed: in kebab case, unless that loses what tells them apart.
pub(super) fn choices(variants: Names) -> Vec<String> {
    let spell = |variant: &&str| {
        let spelling = kebab(variant);
        let is_word = variant.chars().all(|c| c.is_alphanumeric() || c == '_');
        let alike = variants.iter().filter(|other| kebab(other) == spelling).count();
        if is_word && alike == 1 { spelling } else { (*variant).to_owned() }
    };
    variants.iter().map(spell).collect()
}
