//! `serve`: schedules on a controlled clock, the HTTP interface, real processes and a real browser.

mod api;
mod browser;
mod cron;
mod guard;
mod jobs;
mod metrics;
mod processes;
mod schedules;
mod support;
mod webdriver;
