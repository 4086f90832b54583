//! The built-in readers, writers and steps.
