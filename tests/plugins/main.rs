//! Stores, databases and formats that are written on the public API alone.

mod crashes;
mod database;
mod format;
mod storage;
