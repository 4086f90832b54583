use std::sync::atomic::{AtomicBool, Ordering};

/// A key for one item that is the same after a restart, and differs between instances and steps.
///
/// Send its text as an idempotency key, so that a service can ignore the call that a crash repeats.
/// It stands for the record's position, so mend a bad record in place rather than deleting it.
/// `ItemKey::default()` serves in a unit test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ItemKey {
    pub(super) step: u128,
    pub(super) record: u64,
    pub(super) part: u64,
}

impl std::fmt::Display for ItemKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:032x}-{}-{}", self.step, self.record, self.part)
    }
}

/// Whether a step's stages ask for keys, which is when the digests of its records are worth their cost.
#[derive(Default)]
pub(crate) struct KeyUse {
    asked: AtomicBool,
    /// Only its first call shows whether a writer asks.
    has_written: AtomicBool,
}

impl KeyUse {
    pub fn note_use(&self) {
        if !self.are_used() {
            self.asked.store(true, Ordering::Relaxed);
        }
    }

    pub fn note_write(&self) {
        self.has_written.store(true, Ordering::Release);
    }

    pub fn are_used(&self) -> bool {
        self.asked.load(Ordering::Relaxed)
    }

    pub fn may_be_used(&self) -> bool {
        !self.has_written.load(Ordering::Acquire) || self.are_used()
    }
}
