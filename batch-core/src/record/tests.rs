use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{DataType, Row, Schema, Value};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Node {
    #[serde(alias = "number")]
    id: u16,
    day: Option<Date>,
    blob: Vec<u8>,
    shares: BTreeMap<u8, f32>,
    link: Link,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Link {
    #[serde(alias = "Stop")]
    End,
    To {
        next: Box<Node>,
    },
}

#[test]
fn a_schema_has_each_field_and_ends_where_a_type_recurs() {
    #[derive(Deserialize)]
    struct Endless(#[allow(dead_code)] Option<Box<Endless>>);
    assert_eq!(Schema::of::<Endless>().data_type, DataType::Unknown);

    let schema = Schema::of::<Node>();
    let [id, day, blob, shares, link] = schema.fields() else { panic!("{schema:?}") };
    assert_eq!(id.names, ["id", "number"]);
    assert_eq!(schema.field("Number"), Some(id));
    let kinds = [id, day, blob].map(|it| (it.schema.data_type.clone(), it.schema.is_optional));
    assert_eq!(
        kinds,
        [(DataType::Unsigned(16), false), (DataType::Date, true), (DataType::Bytes, false)]
    );
    assert!(
        matches!(&shares.schema.data_type, DataType::Map(it) if it.data_type == DataType::Float(32))
    );
    let DataType::Enum(variants) = &link.schema.data_type else { panic!("{link:?}") };
    assert_eq!(variants[0].names, ["End", "Stop"]);
    assert_eq!(variants[0].schema.data_type, DataType::Unit);
    assert_eq!(variants[1].schema.fields()[0].schema.data_type, DataType::Any);
}

#[test]
fn an_item_comes_back_from_its_row() {
    let node = |link| Node { id: 1, day: None, blob: vec![], shares: [(2, 0.1)].into(), link };
    let item = node(Link::To { next: Box::new(node(Link::End)) });
    let row = Row::of(&item).unwrap();
    assert_eq!([row.value(2), row.value(3)], [Value::Bytes(&[]), Value::Json(r#"{"2":0.1}"#)]);
    assert_eq!(row.decode::<Node>().unwrap(), item);
    assert_eq!(
        Row::of(&(u128::MAX, 'a')).unwrap().decode::<(u128, char)>().unwrap(),
        (u128::MAX, 'a')
    );
}

#[test]
fn a_schema_is_found_of_types_that_read_themselves() {
    #[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
    #[serde(from = "String")]
    struct Year(String);
    impl From<String> for Year {
        fn from(day: String) -> Self {
            Self(day[..4].into())
        }
    }
    let DataType::Map(value) = Schema::of::<BTreeMap<Year, bool>>().data_type else { panic!() };
    assert_eq!(value.data_type, DataType::Bool);

    struct Forgiving;
    impl<'de> Deserialize<'de> for Forgiving {
        fn deserialize<D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
            list.deserialize_seq(Self)
        }
    }
    impl<'de> Visitor<'de> for Forgiving {
        type Value = Self;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
            while !matches!(list.next_element::<bool>(), Ok(None)) {}
            Ok(self)
        }
    }
    let DataType::List(element) = Schema::of::<Forgiving>().data_type else { panic!() };
    assert_eq!(element.data_type, DataType::Bool);
}

#[test]
#[allow(dead_code)]
fn a_struct_that_flattens_another_may_hide_a_decimal() {
    #[derive(Deserialize)]
    struct Flat {
        #[serde(flatten)]
        node: Node,
    }
    #[derive(Deserialize)]
    enum Kinds {
        Flat {
            #[serde(flatten)]
            node: Node,
        },
    }
    assert!(Schema::of::<Flat>().may_hold_decimal() && Schema::of::<Kinds>().may_hold_decimal());
    assert!(!Schema::of::<Node>().may_hold_decimal());
    assert!(!Schema::of::<serde_json::Map<_, _>>().may_hold_decimal());
}

#[test]
fn raw_json_in_a_column_stays_as_it_was_written() {
    let mut row = Row::default();
    row.push(None, Value::Json(r#"["caf\u00e9\/", "\ud83d", 1.50]"#));
    let (raw,): (Vec<Box<RawValue>>,) = row.decode().unwrap();
    let raw: Vec<_> = raw.iter().map(|raw| raw.get()).collect();
    assert_eq!(raw, [r#""caf\u00e9\/""#, r#""\ud83d""#, "1.50"]);
    let error = row.decode::<(Vec<String>,)>().unwrap_err();
    assert!(
        error.record().is_some() && error.to_string().contains("at `2`: it has half"),
        "{error}"
    );
}
