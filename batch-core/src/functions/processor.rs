//! Hands on what a processor function returned.

use crate::item::{Fault, Output};

/// Pushes the item, if there is one.
#[inline]
pub fn push<T, E>(
    returned: Result<Option<T>, E>,
    output: &mut Output<'_, T>,
) -> Result<(), Fault<E>> {
    if let Some(item) = returned.map_err(Fault::Record)? {
        output.push(item);
    }
    Ok(())
}

/// Pushes the items of a `flat` processor.
#[inline]
pub fn push_all<I: IntoIterator, E>(
    returned: Result<Option<I>, E>,
    output: &mut Output<'_, I::Item>,
) -> Result<(), Fault<E>> {
    let items = returned.map_err(Fault::Record)?;
    Ok(items.into_iter().flatten().try_for_each(|item| output.push_final(item))?)
}
