//! Makes items of the rows of a plugin's format, matching their columns as in a CSV file.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{
    Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess,
    Visitor,
};

use super::ReadOptions;
use super::columns::{columns_problem, map_columns};
use super::rows::append_as_json;
use crate::error::Fault;
use crate::record::decode::{Locale, Mapping, Tree};
use crate::record::walk::Done;
use crate::record::{Cause, DataType, Mismatch, Row, Schema, Value, excerpt};
use crate::{Error, RecordError};

/// Stands in a row for a field that has no column.
const ABSENT: &str = "<absent>";

pub(super) struct RowReader {
    schema: Schema,
    is_sparse: bool,
    /// `None` if values must fit their fields exactly.
    locale: Option<Locale>,
    /// The names in the last row, and what they mean for a struct.
    columns: Option<(Vec<String>, Mapping)>,
    arranged: Row,
    json: Vec<u8>,
    tree: Tree,
}

impl RowReader {
    pub fn new(options: &ReadOptions, is_text: bool, is_sparse: bool) -> Self {
        let Locale { date_format, decimal_mark } = &options.locale;
        let is_spelled = is_text || date_format.is_some() || decimal_mark.is_some();
        let locale = is_spelled.then(|| options.locale.clone());
        let (columns, arranged, json, tree) = Default::default();
        Self { schema: options.schema(), is_sparse, locale, columns, arranged, json, tree }
    }

    /// A fault of the columns would recur on every row, so it is fatal.
    pub fn read<T: DeserializeOwned>(&mut self, row: &Row) -> Result<T, Fault<RecordError>> {
        self.match_and_decode(row).map_err(|mismatch| {
            let names = Vec::from_iter(names(row).map(str::to_owned));
            match columns_problem(&mismatch, &names).filter(|_| !self.is_sparse) {
                Some(problem) => Fault::Fatal(Error::new(problem)),
                None => Fault::classify(mismatch.into()),
            }
        })
    }

    fn match_and_decode<T: DeserializeOwned>(&mut self, row: &Row) -> Done<T> {
        let is_one_value =
            row.len() == 1 && matches!((row.name(0), row.value(0)), (None, Value::Json(_)));
        let is_struct = matches!(self.schema.data_type, DataType::Struct(_));
        let is_map = matches!(self.schema.data_type, DataType::Map(_));
        if is_one_value && (is_struct || is_map) && self.locale.is_none() {
            // The names are in the value. The row itself has none.
            return row.decode_or_mismatch::<(T,)>().map(|(item,)| item);
        }
        // A map would keep only one of two columns with the same name.
        let is_keyed = is_map || matches!(self.schema.data_type, DataType::Any);
        let has_columns = is_struct || (is_keyed && !self.is_sparse);
        if is_one_value || !has_columns {
            return self.decode(Some(row));
        }
        let (_, mapping) = match &mut self.columns {
            Some(columns) if names(row).eq(&columns.0) => columns,
            columns => {
                let names = Vec::from_iter(names(row).map(str::to_owned));
                let mapping = map_columns(&self.schema, &names).map_err(|reason| {
                    let fatal = || Cause::Failed(Error::new(&reason)).into();
                    if self.is_sparse { Mismatch::new(&reason) } else { fatal() }
                })?;
                // With a default for each field, nothing else would notice.
                if let Mapping::Columns(found) = &mapping
                    && let Some(Err(field)) = found.first()
                    && found.iter().all(Result::is_err)
                    && !self.is_sparse
                {
                    let names = excerpt(&names.join(", "));
                    let problem = format!(
                        "there is no column `{field}`, nor one for any other field. The columns \
                         are: {names}"
                    );
                    return Err(Cause::Failed(Error::new(problem)).into());
                }
                columns.insert((names, mapping))
            }
        };
        let (arranged, mut has_absent) = (&mut self.arranged, false);
        arranged.clear();
        match mapping {
            Mapping::Columns(columns) => {
                for (field, column) in self.schema.fields().iter().zip(columns) {
                    match *column {
                        Ok(column) => arranged.push(Some(field.names[0]), row.value(column)),
                        Err(_) if self.is_sparse => {}
                        Err(_) => {
                            arranged.push(Some(ABSENT), Value::Null);
                            has_absent = true;
                        }
                    }
                }
            }
            // A row with no names at all is a list.
            Mapping::Keyed(keys)
                if is_struct || (0..row.len()).any(|at| row.name(at).is_some()) =>
            {
                keys.iter().for_each(|(key, column)| arranged.push(Some(key), row.value(*column)));
                if !is_struct && row.len() > keys.len() + 1 {
                    let problem =
                        "two columns have no name, and a map could keep only one. Name them";
                    return Err(Cause::Failed(Error::new(problem)).into());
                }
                let unnamed = names(row).position(|name| !is_struct && name.trim().is_empty());
                if let Some(column) = unnamed {
                    arranged.push(Some(""), row.value(column));
                }
            }
            _ => return self.decode(Some(row)),
        }
        if !has_absent {
            return self.decode(None);
        }
        self.decode(None).map(|InOrder(item)| item).map_err(|mismatch| match *mismatch.0 {
            Cause::TooFew(number, _) if let Some(field) = self.schema.fields().get(number) => {
                Cause::Missing(field.names[0]).into()
            }
            _ => mismatch,
        })
    }

    /// Decodes this row, or else the arranged one.
    fn decode<T: DeserializeOwned>(&mut self, row: Option<&Row>) -> Done<T> {
        let row = row.unwrap_or(&self.arranged);
        let Some(locale) = &self.locale else { return row.decode_or_mismatch() };
        self.json.clear();
        append_as_json(row, &mut self.json);
        self.tree.parse_json(&String::from_utf8_lossy(&self.json))?;
        self.tree.read(locale)
    }
}

fn names(row: &Row) -> impl Iterator<Item = &str> {
    (0..row.len()).map(|column| row.name(column).unwrap_or_default())
}

/// A struct that is given its fields as a sequence. From a map, serde takes an absent `Option` for
/// `None`; from a sequence, only a field with `#[serde(default)]` may be absent.
struct InOrder<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for InOrder<T> {
    fn deserialize<D: Deserializer<'de>>(row: D) -> Result<Self, D::Error> {
        row.deserialize_struct("", &[], InOrder(PhantomData)).map(Self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<PhantomData<T>> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
        T::deserialize(Fields(fields))
    }
}

struct Fields<A>(A);

impl<'de, A: MapAccess<'de>> Deserializer<'de> for Fields<A> {
    type Error = A::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de, A: MapAccess<'de>> SeqAccess<'de> for Fields<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        match self.0.next_key::<String>()?.as_deref() {
            None => Ok(None),
            Some(ABSENT) => self.0.next_value().map(|IgnoredAny| None),
            Some(_) => self.0.next_value_seed(seed).map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Lenient {
        #[serde(default)]
        id: i64,
    }

    fn read<T: DeserializeOwned>(values: &[(Option<&str>, Value<'_>)]) -> Result<T, String> {
        let options = ReadOptions { schema: Schema::of::<T>, ..ReadOptions::new() };
        let mut row = Row::default();
        for &(name, value) in values {
            row.push(name, value);
        }
        RowReader::new(&options, false, false).read(&row).map_err(|fault| match fault {
            Fault::Fatal(error) => error.to_string(),
            _ => panic!("only the record is blamed"),
        })
    }

    #[test]
    fn no_value_is_dropped_in_silence() {
        let (one, two) = (Value::Integer(1), Value::Integer(2));
        for name in [Some("number"), None] {
            let error = read::<Lenient>(&[(name, one)]).unwrap_err();
            assert!(error.contains("there is no column `id`"), "{error}");
        }
        let twice = [(Some("id"), one), (Some("id"), two)];
        let error = read::<BTreeMap<String, i64>>(&twice).unwrap_err();
        assert!(error.contains("two columns are named"), "{error}");
        let blank = [(Some(" id"), one), (Some(""), two), (Some(" "), two)];
        let map = read::<BTreeMap<String, i64>>(&blank[..2]).unwrap();
        assert_eq!(map, BTreeMap::from([("id".into(), 1), (String::new(), 2)]));
        let error = read::<BTreeMap<String, i64>>(&blank).unwrap_err();
        assert!(error.contains("two columns have no name"), "{error}");
        let item = read::<Lenient>(&[(None, Value::Json(r#"{"id":7}"#))]);
        assert_eq!(item.unwrap(), Lenient { id: 7 });
    }
}
