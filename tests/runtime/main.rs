//! The executor, flows and launches, driven through the library.

mod counts;
mod crashes;
mod flows;
mod kit;
mod large_items;
mod launches;
mod listeners;
mod one_by_one;
mod parallel;
mod recovery;
mod rejects;
mod reruns;
mod routes;
mod samples;
mod stored;
mod support;
mod targets;
