//! The file writers, several writers in one step, and the stock steps.

#[macro_use]
mod support;

mod combined;
mod command;
mod formats;
mod options;
mod public_data;
mod replacing;
mod restart;
mod round_trip;
mod side_by_side;
mod stock_steps;
