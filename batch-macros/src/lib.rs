//! The attribute macros that `batch-core` re-exports.
