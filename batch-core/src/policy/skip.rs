use std::sync::Arc;

/// How many records a skip rule may set aside, over all executions of the instance.
///
/// A bare number converts into one.
///
/// ```
/// use batch_core::Limit;
///
/// let limits = [Limit::from(10), Limit::percent(0.5), Limit::UNLIMITED];
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub(crate) count: u64,
    pub(crate) percent: Option<f64>,
}

impl Limit {
    /// Any number.
    pub const UNLIMITED: Self = Self { count: u64::MAX, percent: None };

    /// A share of the records read. It is judged when the input ends, before any output file is
    /// published, and for each partition alone.
    pub const fn percent(percent: f64) -> Self {
        Self { count: u64::MAX, percent: Some(percent) }
    }

    pub(crate) fn allows(self, skips: u64) -> bool {
        skips <= self.count
    }
}

macro_rules! limit_from {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Limit {
            fn from(count: $integer) -> Self {
                Self { count: u64::try_from(count).unwrap_or(0), percent: None }
            }
        }
    )*};
}
limit_from!(i32, u32, u64, usize);

/// A limit and the errors it applies to, as a value that several steps can use.
///
/// ```
/// use batch_core::prelude::*;
///
/// fn a_few_duplicates() -> SkipRule<RecordError> {
///     SkipRule::new(10, when!(RecordError::Duplicate(_)))
/// }
/// ```
pub struct SkipRule<E> {
    pub(crate) limit: Limit,
    pub(crate) when: Arc<dyn Fn(&E) -> bool + Send + Sync>,
}

impl<E> SkipRule<E> {
    /// Skips the errors for which `when` is true, up to `limit`.
    pub fn new(limit: impl Into<Limit>, when: impl Fn(&E) -> bool + Send + Sync + 'static) -> Self {
        Self { limit: limit.into(), when: Arc::new(when) }
    }
}

impl<E> Clone for SkipRule<E> {
    fn clone(&self) -> Self {
        Self { limit: self.limit, when: Arc::clone(&self.when) }
    }
}
