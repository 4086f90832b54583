//! The dashboard, the JSON API and `/metrics`, beside the scheduler.
//!
//! `connection` accepts requests, and `middleware` moves each to a thread that may block. There it
//! goes past the `guard`, and by `routes` to a handler in `api`, `pages` or `prometheus`. So the
//! handlers call the repository directly: they are `async` only because axum asks for that.

mod advice;
mod api;
mod connection;
mod error;
mod extract;
mod guard;
mod middleware;
mod operations;
mod pages;
mod prometheus;
mod routes;
mod server;
mod skips;

pub use server::{Server, Serving};
