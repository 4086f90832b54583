use serde::{Deserialize, Serialize};

/// What a chunk step has committed, over all executions of its instance.
///
/// `read == written + filtered + skipped`, unless a `flat` processor makes several items of one.
///
/// ```
/// use batch_core::Counts;
///
/// let partitions = vec![Counts::default(); 3];
/// let total: Counts = partitions.iter().sum();
/// assert_eq!(total.skipped, 0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Records taken from the reader, those it could not parse included.
    pub read: u64,
    /// Items that the writer accepted.
    pub written: u64,
    /// Items that a processor dropped.
    pub filtered: u64,
    /// Items set aside by a skip rule, at any stage.
    pub skipped: u64,
    /// Calls repeated by a retry rule.
    pub retried: u64,
    /// Chunks.
    pub chunks: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.read += other.read;
        self.written += other.written;
        self.filtered += other.filtered;
        self.skipped += other.skipped;
        self.retried += other.retried;
        self.chunks += other.chunks;
    }
}

impl<C: std::borrow::Borrow<Self>> std::iter::Sum<C> for Counts {
    fn sum<I: Iterator<Item = C>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += *part.borrow());
        total
    }
}
