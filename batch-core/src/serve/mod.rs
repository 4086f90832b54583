//! The dashboard, the JSON API and `/metrics`, beside the scheduler.
//!
//! `connection` speaks HTTP and is the only async code. Each request then goes, on a thread that may
//! block, past the `guard` and by `routes` to `api`, `pages` or `prometheus`.

mod api;
mod connection;
mod guard;
mod message;
mod pages;
mod prometheus;
mod routes;
mod server;
mod site;
mod skips;

pub use server::{Server, Serving};
