//! Shared by the generator and the library.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    Add,
    AddTicket,
    Remove,
    Rename,
    WrapInFor,
    MoveToJob,
    Swap,
}
