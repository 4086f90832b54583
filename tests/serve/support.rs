use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use batch_core::prelude::*;
use batch_core::{HistoryFilter, Server, Serving};
use serde_json::Value;
use tempfile::TempDir;

use crate::jobs::{World, labelled, payments, statements};

pub fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

/// An app with no jobs yet, and the world that its jobs will see.
pub fn app_on(repository: Database) -> (App, Arc<World>) {
    let world = Arc::new(World::default());
    (App::new().repository(repository).resource(world.clone()), world)
}

/// Of all the executions, the oldest first.
pub fn statuses(app: &App) -> Vec<Status> {
    let history = app.open_repository().unwrap().history(&HistoryFilter::default().limit(1000));
    history.unwrap().iter().rev().map(|execution| execution.status).collect()
}

#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(90), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .build()
        .into()
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }
}

pub struct Client {
    pub address: SocketAddr,
    pub token: String,
}

impl Client {
    /// With these headers, and without the token.
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address))
            // What a browser's form and `curl -d` both send.
            .header("content-type", "application/x-www-form-urlencoded");
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let (head, mut body) = agent().run(request.body(body).unwrap()).unwrap().into_parts();
        Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            text: body.read_to_string().unwrap(),
        }
    }

    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.token)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[("authorization", &self.bearer())], "")
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send("POST", path, &[("authorization", &self.bearer())], &body.to_string())
    }

    /// Sends these bytes and no more, and returns all that comes back until the server hangs up.
    pub fn raw(&self, request: &str) -> String {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = Vec::new();
        if let Err(error) = stream.read_to_end(&mut reply) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
        }
        String::from_utf8_lossy(&reply).into_owned()
    }

    pub fn wait_for(&self, id: u64, status: &str) -> Value {
        let path = format!("/api/executions/{id}");
        eventually(&format!("execution {id} to be {status}"), || {
            self.get(&path).text.contains(&format!("\"status\":\"{status}\",\"parameters\""))
        });
        self.get(&path).json(200)
    }

    /// The value of one series.
    pub fn metric(&self, series: &str) -> f64 {
        let page = self.get("/metrics").text;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
    }
}

/// A server in this process, with the jobs of `jobs.rs`.
pub struct Site {
    pub client: Client,
    pub app: App,
    pub world: Arc<World>,
    pub serving: Option<Serving>,
    pub folder: TempDir,
}

impl Site {
    pub fn start() -> Self {
        Self::on(Database::in_memory(), |server| server)
    }

    pub fn on(repository: Database, configure: impl FnOnce(Server) -> Server) -> Self {
        let (app, world) = app_on(repository);
        let app = app.job::<payments>().job::<statements>().job::<labelled>();
        // Far enough away that the real clock fires nothing during a test.
        let month =
            (Timestamp::now().to_zoned_datetime(batch_core::jiff::tz::TimeZone::UTC).month() + 1)
                % 12
                + 1;
        let yearly = Schedule::parse(&format!("0 30 2 1 {month} *"), "Europe/Berlin").unwrap();
        let app = app.schedule::<labelled>(yearly, |fire| labelled::with(fire.date().to_string()));
        let serving = configure(Server::new(app.clone()).listen("127.0.0.1:0".parse().unwrap()))
            .start()
            .unwrap();
        let client = Client { address: serving.address(), token: serving.token().expose().clone() };
        Self { client, app, world, serving: Some(serving), folder: TempDir::new().unwrap() }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // A failed test must not leave the shutdown waiting for a step that is held.
        self.world.hold(false);
    }
}
