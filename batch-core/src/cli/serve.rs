//! `serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use clap::{ArgAction, ArgMatches, Command};
use serde_json::json;

use super::grammar::option;
use super::output::Output;
use super::{signals, text};
use crate::{App, Result, Secret, Server, Since};

pub(super) fn command() -> Command {
    Command::new("serve").about("Run the schedules, the dashboard, the API and /metrics").args([
        option(
            "listen",
            "ADDR",
            "Where to listen; any but a loopback address needs a token [default: 127.0.0.1:8080]",
        )
        .env("BATCH_LISTEN")
        .value_parser(address),
        option(
            "token",
            "TOKEN",
            "What the dashboard and the API ask for [default: made up and printed]",
        )
        .env("BATCH_TOKEN")
        .hide_env_values(true),
        option(
            "allow-host",
            "NAME",
            "A host name under which a proxy passes requests on to loopback",
        )
        .action(ArgAction::Append),
        option(
            "since",
            "DATE_OR_TIME",
            "Backfill: also run each fire since then that has never been launched",
        )
        .value_parser(str::parse::<Since>),
        option("job", "JOB", "Backfill only this job").requires("since"),
    ])
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or("expected an address and a port, such as 127.0.0.1:8080")
}

pub(super) fn serve(app: &App, matches: &ArgMatches, output: Output) -> Result<()> {
    let signal = signals::stop_on_signal()?;
    let given = text(matches, "token").map(|token| Secret::new(token.to_owned()));
    let is_made_up = given.is_none();
    let mut server = given.into_iter().fold(Server::new(app.clone()), Server::token);
    server = matches.get_one("listen").copied().into_iter().fold(server, Server::listen);
    server = matches
        .get_many::<String>("allow-host")
        .into_iter()
        .flatten()
        .fold(server, Server::allow_host);
    if let Some(since) = matches.get_one("since") {
        server = server.backfill(*since, text(matches, "job"));
    }
    let serving = server.start()?;
    let url = format!("http://{}/", serving.address());
    tracing::info!("listening on {url}");
    // Not in the log, which is often collected and kept.
    let token = is_made_up.then(|| serving.token().expose());
    output.print(&json!({ "url": url, "token": token }), || match token {
        Some(token) => format!("dashboard: {url}?token={token}\ntoken: {token}\n"),
        None => format!("dashboard: {url}\n"),
    })?;
    _ = signal.sleep(Duration::MAX);
    tracing::info!("shutting down; the next start resumes the jobs that this stops");
    serving.shut_down();
    Ok(())
}
