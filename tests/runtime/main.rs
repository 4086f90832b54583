//! The executor, flows and launches, driven through the library.

mod advice;
mod changes;
mod counts;
mod crashes;
mod edits;
mod errors;
mod flows;
mod handlers;
mod keys;
mod kit;
mod large_items;
mod launches;
mod listeners;
mod one_by_one;
mod operator;
mod parallel;
mod queues;
mod recovery;
mod rejects;
mod reruns;
mod routes;
mod samples;
mod stored;
mod support;
mod targets;
