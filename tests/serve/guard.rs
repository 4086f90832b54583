//! Who gets an answer, and how much a request may cost.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::RwLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use batch_core::Server;
use batch_core::prelude::*;

use crate::support::{Client, Site, app_on, eventually};

const LAUNCH: &str = "/jobs/labelled";

fn session(site: &Site) -> String {
    let opened = site.client.send("GET", &format!("/?token={}", site.client.token), &[], "");
    assert_eq!((opened.status, opened.header("location")), (303, "/"));
    let cookie = opened.header("set-cookie");
    assert!(
        cookie.contains("HttpOnly; SameSite=Lax") && !cookie.contains(&site.client.token),
        "{cookie}"
    );
    cookie.split(';').next().unwrap().to_owned()
}

#[test]
fn everything_but_health_and_metrics_needs_the_token() {
    let site = Site::start();
    let cookie = format!("batch_session_{}={}", site.client.address.port(), site.client.token);
    let almost = &site.client.bearer()[..site.client.bearer().len() - 1];
    for headers in [
        &[][..],
        &[("authorization", "Bearer ")],
        &[("authorization", almost)],
        &[("cookie", &cookie)],
    ] {
        for path in [
            "/",
            "/?token=wrong",
            "/jobs/labelled",
            "/executions/1/skips",
            "/api/jobs",
            "/api/executions/1/skips/raw",
            "/absent",
        ] {
            let reply = site.client.send("GET", path, headers, "");
            assert_eq!(reply.status, 401, "{path}");
            assert!(!reply.text.contains("payments"));
        }
        for (path, body) in [
            (LAUNCH, "label=a"),
            ("/api/jobs/labelled/launch", r#"{"parameters": {"label": "a"}}"#),
            ("/sign-in", "token="),
        ] {
            assert_eq!(site.client.send("POST", path, headers, body).status, 401);
        }
    }
    assert_eq!(site.world.notes().len(), 0);
    assert_eq!(site.client.send("GET", "/health", &[], "").json(200)["status"], "UP");
    assert_eq!(site.client.send("GET", "/metrics", &[], "").status, 200);
}

#[test]
fn another_site_can_neither_read_nor_launch() {
    let site = Site::start();
    let (client, cookie) = (&site.client, session(&site));
    let own = format!("http://{}", client.address);
    let others = [
        ("origin", "https://other.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ];
    for source in others {
        for path in ["/api/jobs", "/", "/metrics"] {
            let reply = client.send("GET", path, &[("cookie", &cookie), source], "");
            assert_eq!(
                (reply.status, reply.header("access-control-allow-origin")),
                (403, ""),
                "{source:?}"
            );
        }
        let form = [("cookie", &*cookie), source, ("sec-fetch-dest", "document")];
        assert_eq!(client.send("POST", LAUNCH, &form, "label=a").status, 403, "{source:?}");
    }
    assert_eq!(client.send("POST", LAUNCH, &[("cookie", &cookie)], "label=a").status, 403);
    assert_eq!(client.get("/api/executions").json(200)["executions"], serde_json::json!([]));

    let link = client.send(
        "GET",
        "/",
        &[("cookie", &cookie), ("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")],
        "",
    );
    assert_eq!(link.status, 200);
    assert!(link.header("content-security-policy").contains("frame-ancestors 'none'"));
    assert_eq!(
        client.send("POST", LAUNCH, &[("cookie", &cookie), ("origin", &own)], "label=a").status,
        303
    );
}

#[test]
fn on_loopback_only_known_host_names_are_answered() {
    let site = Site::on(Database::in_memory(), |server| server.allow_host("batch.example"));
    let status = |path, host, token: &str| {
        site.client.send("GET", path, &[("host", host), ("authorization", token)], "").status
    };
    for host in ["other.example:8080", "127.0.0.1.other.example", "localhost.other.example"] {
        assert_eq!(
            [status("/metrics", host, ""), status("/api/jobs", host, &site.client.bearer())],
            [403; 2],
            "{host}"
        );
    }
    assert_eq!(
        [status("/metrics", "localhost:9", ""), status("/metrics", "[::1]:9", "")],
        [200; 2]
    );
    assert_eq!(
        [
            status("/metrics", "batch.example", ""),
            status("/metrics", "batch.example", &site.client.bearer())
        ],
        [401, 200]
    );
    assert_eq!(
        site.client.send("GET", "/metrics", &[("x-forwarded-for", "192.0.2.1")], "").status,
        401
    );
}

#[test]
fn another_address_needs_a_token_of_ones_own_which_covers_metrics() {
    let everywhere = "0.0.0.0:0".parse().unwrap();
    let server = || Server::new(app_on(Database::in_memory()).0).listen(everywhere);
    assert!(server().start().err().unwrap().to_string().contains("Set BATCH_TOKEN"));
    assert!(
        server()
            .token(Secret::new("short".into()))
            .start()
            .err()
            .unwrap()
            .to_string()
            .contains("at least 16")
    );

    let token = Secret::new(Site::start().client.token.clone());
    let mut site = Site::on(Database::in_memory(), |server| server.listen(everywhere).token(token));
    site.client.address.set_ip([127, 0, 0, 1].into());
    assert_eq!(site.client.send("GET", "/metrics", &[], "").status, 401);
    assert_eq!(
        [site.client.get("/metrics").status, site.client.send("GET", "/health", &[], "").status],
        [200; 2]
    );
}

#[test]
fn signing_in_leads_only_to_this_site() {
    let site = Site::start();
    for (next, location) in [
        ("/executions%3Fjob%3Da", "/executions?job=a"),
        ("//other.example", "/"),
        ("/%5Cother.example", "/"),
        ("/%09/other.example", "/"),
        ("https://other.example", "/"),
    ] {
        let body = format!("token={}&next={next}", site.client.token);
        assert_eq!(site.client.send("POST", "/sign-in", &[], &body).header("location"), location);
    }
}

#[test]
fn a_request_that_is_too_large_is_refused_unread() {
    let site = Site::start();
    let head = "POST /sign-in HTTP/1.1\r\nHost: localhost\r\n";
    assert!(
        site.client
            .raw(&format!("{head}Content-Length: 10000000000\r\n\r\n"))
            .starts_with("HTTP/1.1 413")
    );
    let chunked = format!("{head}Transfer-Encoding: chunked\r\n\r\n20000\r\n{}", "a".repeat(65537));
    assert!(site.client.raw(&chunked).starts_with("HTTP/1.1 413"));
    assert!(
        site.client
            .raw(&format!("{head}X-Long: {}\r\n\r\n", "a".repeat(33 << 10)))
            .starts_with("HTTP/1.1 431")
    );
}

#[test]
fn a_client_that_stalls_is_dropped_and_holds_nobody_up() {
    let site = Site::start();
    let unfinished = [
        "",
        "GET / HTTP/1.1\r\nHost: loc",
        "POST /sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nto",
    ];
    std::thread::scope(|scope| {
        let stalled: Vec<_> = unfinished
            .repeat(10)
            .into_iter()
            .map(|request| scope.spawn(|| site.client.raw(request)))
            .collect();
        assert_eq!(site.client.get("/api/jobs").status, 200);
        let replies: Vec<_> = stalled.into_iter().map(|client| client.join().unwrap()).collect();
        assert_eq!(replies[..2], ["", ""]);
        assert!(replies[2].starts_with("HTTP/1.1 408"));
    });
}

#[test]
fn a_connection_beyond_the_limit_waits_for_a_free_one() {
    let site = Site::start();
    let ask = || {
        let mut stream = TcpStream::connect(site.client.address).unwrap();
        stream.write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream
    };
    let is_answered = |mut stream: &TcpStream, wait| {
        stream.set_read_timeout(Some(wait)).unwrap();
        stream.read(&mut [0]).is_ok_and(|count| count == 1)
    };
    let long = Duration::from_secs(60);
    let mut open: Vec<_> =
        (0..256).map(|_| ask()).inspect(|stream| assert!(is_answered(stream, long))).collect();
    let waiting = ask();
    assert!(!is_answered(&waiting, Duration::from_millis(300)));
    open.pop();
    assert!(is_answered(&waiting, long));
}

#[test]
fn every_error_is_json_or_a_page_and_has_the_headers() {
    let site = Site::start();
    let bearer = site.client.bearer();
    for (method, path, token, status) in [
        ("GET", "/absent", &*bearer, 404),
        ("GET", "/executions/1/stop", &bearer, 405),
        ("GET", "/executions?limit=many", &bearer, 400),
        ("GET", "/jobs/%FF", &bearer, 400),
        ("POST", "/executions", "", 401),
    ] {
        for (prefix, kind) in [("", "text/html; charset=utf-8"), ("/api", "application/json")] {
            let path = format!("{prefix}{path}");
            let reply = site.client.send(method, &path, &[("authorization", token)], "");
            assert_eq!((reply.status, reply.header("content-type")), (status, kind), "{path}");
            assert!(reply.text.starts_with("{\"error\":\"") || reply.text.contains("</html>"));
            assert!(reply.header("content-security-policy").starts_with("default-src 'none'"));
            assert_eq!(reply.header("cache-control"), "no-store");
            assert_eq!(reply.header("allow"), if status == 405 { "POST" } else { "" });
            assert_eq!(reply.header("www-authenticate"), if status == 401 { "Bearer" } else { "" });
        }
    }
}

#[test]
fn a_session_holds_beside_any_other_cookie_until_it_is_closed() {
    let site = Site::start();
    let cookie = session(&site);
    let head = "GET /api/jobs HTTP/1.1\r\nHost: localhost\r\nConnection: close";
    let reply = site.client.raw(&format!("{head}\r\nCookie: name=Zoë; {cookie}\r\n\r\n"));
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");

    let own = [("cookie", &*cookie), ("sec-fetch-site", "same-origin")];
    let closed = site.client.send("POST", "/sign-out", &own, "");
    let removal = closed.header("set-cookie");
    assert!(removal.contains("=;") && removal.contains("Max-Age=0"), "{removal}");

    let form = format!("token={}", site.client.token);
    for (scheme, is_secure) in [("https", true), ("http", false)] {
        let opened = site.client.send("POST", "/sign-in", &[("x-forwarded-proto", scheme)], &form);
        assert_eq!(opened.header("set-cookie").contains("; Secure"), is_secure);
    }
}

static VALIDATING: AtomicUsize = AtomicUsize::new(0);
static GATE: RwLock<()> = RwLock::new(());

/// Holds up the launch, and so its handler, while the gate is shut.
fn wait_at_gate(_: &u32) -> Result<(), &'static str> {
    VALIDATING.fetch_add(1, Ordering::SeqCst);
    drop(GATE.read());
    Err("it has only waited")
}

#[step]
fn take(_number: u32) {}

#[job]
fn gated(#[param(validate = wait_at_gate)] number: u32) -> JobResult {
    take(number)?;
    Ok(())
}

#[test]
fn eight_requests_are_handled_at_a_time_and_the_others_wait() {
    let app = app_on(Database::in_memory()).0.job::<gated>();
    let serving = Server::new(app).listen("127.0.0.1:0".parse().unwrap()).start().unwrap();
    let client = Client { address: serving.address(), token: serving.token().expose().clone() };
    let launch = || client.post("/api/jobs/gated/launch", r#"{"parameters": {"number": 1}}"#);
    std::thread::scope(|scope| {
        let shut = GATE.write().unwrap();
        let requests: Vec<_> = (0..12).map(|_| scope.spawn(launch)).collect();
        eventually("eight handlers", || VALIDATING.load(Ordering::SeqCst) >= 8);
        std::thread::sleep(Duration::from_millis(300));
        assert_eq!(VALIDATING.load(Ordering::SeqCst), 8);
        drop(shut);
        for request in requests {
            assert!(request.join().unwrap().text.contains("it has only waited"));
        }
    });
}
