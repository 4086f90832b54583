//! Makes up an item, since `Serialize` shows the names of fields only for a value.

use serde::de::DeserializeOwned;
use serde::de::value::{SeqAccessDeserializer, SeqDeserializer};
use serde_json::json;

use crate::Error;
use crate::error::catching;
use crate::item::{Description, ItemType};
use crate::record::field_names;

impl Description {
    /// Says that the stage's items are of this type.
    pub(crate) fn giving<T: DeserializeOwned + 'static>(self) -> Self {
        let item =
            ItemType { fields: field_names::<T>, example: || Some(Box::new(example::<T>()?)) };
        Self { gives: Some(item), ..self }
    }
}

/// Offers each field one value after another, until it takes one.
fn example<T: DeserializeOwned>() -> Option<T> {
    let values =
        json!([null, 1, false, "1", "2000-01-01T00:00:00", "2000-01-01T00:00:00Z", [], {}]);
    let mut choices = vec![0; field_names::<T>()?.len()];
    loop {
        let offered: Option<Vec<_>> = choices.iter().map(|&choice| values.get(choice)).collect();
        let mut asked = 0_usize;
        let offered = offered?.into_iter().inspect(|_| asked += 1);
        let row = SeqAccessDeserializer::new(SeqDeserializer::new(offered));
        // The user's own parser has never been meant for such values.
        match catching(|| Ok::<_, Error>(T::deserialize(row))).ok()? {
            Ok(item) => return Some(item),
            Err(_) => choices[asked.checked_sub(1)?] += 1,
        }
    }
}
