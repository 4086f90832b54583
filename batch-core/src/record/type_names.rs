//! The types that are told by their names, since serde shows them as any other string or list.
//!
//! `TypeId` would need `'static`, and a dependency on each library. Nobody promises these names, so
//! a test pins each. The comparisons are made at compile time.

use std::any::type_name;

/// Whether `T` is `Wanted`, or a reference to it.
#[inline(always)]
pub(crate) fn is_type<T: ?Sized, Wanted>() -> bool {
    type_name::<T>() == type_name::<Wanted>() || type_name::<T>() == type_name::<&Wanted>()
}

/// A user may depend on the decimal library without this crate's feature.
#[inline(always)]
pub(crate) fn is_decimal<T>() -> bool {
    type_name::<T>().starts_with("rust_decimal::") && type_name::<T>().ends_with("::Decimal")
}

/// Whether a struct or field of this name is serde_json's wrapper of JSON text, as in `RawValue`.
#[inline(always)]
pub(crate) fn is_raw_json(name: &str) -> bool {
    name.starts_with("$serde_json::private::")
}

/// The name of a type, without its module and parameters.
pub(crate) fn short_name<T: ?Sized>() -> &'static str {
    let path = type_name::<T>().split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::is_hash_set;
    use crate::record::Row;

    #[test]
    fn the_names_are_those_relied_on() {
        assert!(is_type::<&u8, u8>() && !is_type::<Vec<i8>, Vec<u8>>());
        assert!(is_hash_set::<&std::collections::HashSet<u8>>() && !is_hash_set::<&Vec<u8>>());
        assert_eq!(short_name::<std::num::NonZeroU8>(), "NonZero");
        assert_eq!(short_name::<std::path::PathBuf>(), "PathBuf");
        assert_eq!(short_name::<jiff::civil::Date>(), "Date");
        let raw = Row::of(&serde_json::value::RawValue::NULL).unwrap();
        assert!(raw.name(0).is_some_and(is_raw_json));
        #[cfg(feature = "decimal")]
        assert!(
            is_decimal::<rust_decimal::Decimal>() && !is_decimal::<Vec<rust_decimal::Decimal>>()
        );
    }
}
