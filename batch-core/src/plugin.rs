//! The databases, stores and formats that a program has beside the built-in ones.

/// Databases, stores and formats to add to an [`App`](crate::App).
#[derive(Clone, Default)]
#[must_use]
#[non_exhaustive]
pub struct Plugin {}

impl Plugin {
    /// A plugin that adds nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds all that `other` has. Where both have a scheme or an extension, `other` serves it.
    pub(crate) fn extend(&mut self, other: Self) {
        let Self {} = other;
    }
}
