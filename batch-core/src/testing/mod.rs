//! Runs steps and jobs in unit tests, on a throwaway repository.
//!
//! ```
//! use batch_core::prelude::*;
//! use batch_core::testing::{Point, Test};
//!
//! #[reader]
//! fn numbers() -> impl Iterator<Item = u32> {
//!     1..=5
//! }
//!
//! #[writer]
//! fn print(numbers: &[u32]) {
//!     println!("{numbers:?}");
//! }
//!
//! #[step(chunk = 2)]
//! fn copy() -> impl ChunkStep {
//!     read(numbers::with()).write(print::with())
//! }
//!
//! let mut test = Test::new();
//! let written = test.collect::<copy, u32>();
//! test.crash::<copy>(Point::Item(4));
//! assert_eq!(test.run(copy::with()).status, Status::Crashed);
//! assert_eq!(written.items(), [1, 2]);
//! assert_eq!(test.run(copy::with()).completed().written, 5);
//! assert_eq!(written.items(), [1, 2, 3, 4, 5]);
//! ```

mod check_database;
mod check_format;
mod check_reader;
mod check_storage;
mod check_writer;
mod lists;
mod outcome;
mod test;
mod trouble;

pub use crate::executor::Point;
pub use check_database::check_database;
pub use check_format::Detects;
pub use lists::Collected;
pub use outcome::Outcome;
pub use test::Test;
