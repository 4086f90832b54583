use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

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
    End,
    To { next: Box<Node> },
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
