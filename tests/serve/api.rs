//! The API and the pages, as a holder of the token uses them.

use batch_core::prelude::*;
use batch_core::{Action, Error, ErrorKind, Scheduler, Server};
use batch_tests::postgres::TestDatabase;
use serde_json::{Value, json};

use crate::jobs::{MARKUP, Report, labelled, payments, payments_file, statements, stubborn};
use crate::support::{Client, Site, app_on, eventually, statuses};

fn launch_held(site: &Site, count: u64) -> u64 {
    site.world.hold(true);
    let body = json!({ "parameters": { "file": payments_file(site.folder.path(), count) } });
    let id = site.client.post("/api/jobs/payments/launch", body).json(202)["id"].as_u64().unwrap();
    eventually("a commit", || {
        site.client.get(&format!("/api/executions/{id}")).json(200)["steps"][1]["read"].as_u64()
            > Some(0)
    });
    id
}

fn operates(repository: Database) {
    let site = Site::on(repository.clone(), |server| server);
    let client = &site.client;
    assert_eq!(launch_held(&site, 5000), 1);
    assert_eq!(client.metric("batch_running{job_name=\"payments\"}"), 1.0);
    assert!(client.get("/executions/1").text.contains("<progress"));
    assert_eq!(client.post("/api/executions/1/abandon", "").status, 409);
    client.post("/api/executions/1/stop", "").json(202);
    client.wait_for(1, "STOPPED");
    assert_eq!(client.post("/api/executions/1/stop", "").status, 409);

    site.world.hold(false);
    let mut restarted = client.post("/api/executions/1/restart", "");
    // The lock outlasts the record of the end by a moment.
    eventually("the restart", || {
        restarted.status == 202 || {
            restarted = client.post("/api/executions/1/restart", "");
            false
        }
    });
    assert_eq!(restarted.header("location"), "/api/executions/2");
    let load = &client.wait_for(2, "COMPLETED")["steps"][1];
    assert_eq!([&load["read"], &load["written"], &load["skipped"]], [5000, 4499, 500]);
    let booked: (u64, u64) = repository
        .connect()
        .unwrap()
        .query_one("SELECT count(*), count(DISTINCT id) FROM booked", ())
        .unwrap();
    assert_eq!(booked, (4499, 4499));
    assert_eq!(client.metric("batch_items_read_total{job_name=\"payments\"}"), 5000.0);
    for page in [
        "/",
        "/jobs/payments",
        "/executions",
        "/executions/1",
        "/executions/2",
        "/executions/2/skips",
        "/health",
    ] {
        assert_eq!(client.get(page).status, 200, "{page}: {}", client.get(page).text);
    }
}

#[test]
fn a_job_is_launched_stopped_and_restarted() {
    operates(Database::in_memory());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_is_launched_stopped_and_restarted_on_postgres() {
    let database = TestDatabase::create();
    operates(database.database());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn health_follows_the_repository() {
    let database = TestDatabase::create();
    let site = Site::on(database.database(), |server| server);
    assert!(database.kill_connections() > 0);
    eventually("a new connection", || site.client.get("/health").status == 200);
    drop(database);
    assert_eq!(site.client.get("/health").json(503), json!({ "status": "DOWN" }));
}

#[test]
fn a_shutdown_stops_runs_and_the_next_start_resumes_only_those() {
    let mut site = Site::start();
    launch_held(&site, 3000);
    site.client.post("/api/executions/1/stop", "").json(202);
    site.client.wait_for(1, "STOPPED");
    let other = site.folder.path().join("other");
    std::fs::create_dir(&other).unwrap();
    site.client
        .post(
            "/api/jobs/payments/launch",
            json!({ "parameters": { "file": payments_file(&other, 3000) } }),
        )
        .json(202);
    site.serving.take().unwrap().shut_down();
    assert_eq!(statuses(&site.app), [Status::Stopped; 2]);

    site.world.hold(false);
    let _serving =
        Server::new(site.app.clone()).listen("127.0.0.1:0".parse().unwrap()).start().unwrap();
    eventually("the resumed run", || {
        statuses(&site.app) == [Status::Stopped, Status::Stopped, Status::Completed]
    });
    let resumed = site.app.open_repository().unwrap().execution(3).unwrap();
    assert!(resumed.parameters["file"].as_str().unwrap().contains("other"));
}

#[step]
fn publish() {}

#[job]
fn approval() -> JobResult {
    pause()?;
    publish()
}

#[test]
fn advice_is_data_in_the_api_and_names_buttons_on_a_page() {
    let site = Site::start();
    site.app.launch(approval::with()).unwrap_err();
    assert!(site.client.get("/executions/1").text.contains("paused. Go on with “Restart”"));
    let paused = site.client.get("/api/executions/1").json(200);
    assert_eq!(paused["advice"][0]["actions"], json!([{ "action": "restart" }]));

    site.app.launch(labelled::with("done".into())).unwrap();
    let refused = site.client.post("/api/executions/2/restart", "").json(409);
    assert_eq!(
        refused["error"],
        "`labelled` has already completed with these parameters (execution 2)"
    );
    assert_eq!(refused["advice"][0]["actions"], json!([{ "action": "new_instance" }]));
    let page = site.client.post("/executions/2/restart", "").text;
    assert!(page.contains("Run it again with “Launch” and “Start a new instance”"), "{page}");
}

#[step]
fn consume(topic: &str, context: &Context) -> batch_core::Result<()> {
    if topic == "a" || context.accepts_changes() {
        return Ok(());
    }
    Err(Error::with_kind(ErrorKind::Changed, "the topic was made anew")
        .suggest("read it from its start", [Action::RERUN])
        .suggest("do without it", [Action::LeaveBehind { step: "consume[b]".into() }]))
}

#[job]
fn topics() -> JobResult {
    partition(["a", "b"], |topic| consume(topic))?;
    Ok(())
}

#[test]
fn a_page_offers_the_very_partition_that_its_advice_names_or_else_the_command() {
    let app = app_on(Database::in_memory()).0.job::<topics>();
    app.launch(topics::with()).unwrap_err();
    let serving = Server::new(app).listen("127.0.0.1:0".parse().unwrap()).start().unwrap();
    let client = Client { address: serving.address(), token: serving.token().expose().clone() };
    let page = client.get("/executions/1").text.replace("&#x27;", "'");
    for words in [
        "choosing `consume[b]` to run again",
        r#"<option value="consume">consume</option><option value="consume[b]">"#,
        "do without it with `restart 1 --leave-behind 'consume[b]'` on the command line",
    ] {
        assert!(page.contains(words), "{words}: {page}");
    }
    // A field left empty accepts nothing.
    client.post("/executions/1/restart", "rerun=consume%5Bb%5D&accept-changes=");
    let steps = &client.wait_for(2, "FAILED")["steps"];
    let ran = |name| steps.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!([&ran("consume[a]")["execution"], &ran("consume[b]")["execution"]], [1, 2]);
}

#[test]
fn a_launch_that_is_refused_says_why() {
    let site = Site::start();
    site.app.launch(labelled::with("done".into())).unwrap();
    let cases = [
        ("labelled", r#"{"parameters": {"label": "done"}}"#, 409, "already completed"),
        ("labelled", "", 400, "is required"),
        ("labelled", r#"{"label": "a"}"#, 400, "unknown field `label`"),
        ("labelled", r#"{"parameters": {"lable": "a"}}"#, 400, "no parameter `lable`"),
        ("payments", r#"{"parameters": {"file": "a", "max-skips": -1}}"#, 400, "max-skips"),
        ("absent", "", 404, "no job `absent`"),
    ];
    for (job, body, status, cause) in cases {
        let error =
            site.client.post(&format!("/api/jobs/{job}/launch"), body).json(status)["error"]
                .to_string();
        assert!(error.contains(cause), "{error}");
    }
    site.client
        .post(
            "/api/jobs/labelled/launch",
            json!({ "parameters": { "label": "done" }, "new": true }),
        )
        .json(202);
    for path in ["executions/99", "executions/x", "executions/18446744073709551615", "nothing"] {
        site.client.get(&format!("/api/{path}")).json(404);
    }
    for query in ["limit=0", "limit=501", "before=-1", "status=fine", "job=%00"] {
        site.client.get(&format!("/api/executions?{query}")).json(400);
    }
}

#[test]
fn a_scheduled_job_is_not_launched_while_it_runs() {
    let site = Site::start();
    site.world.hold(true);
    site.client
        .post("/api/jobs/labelled/launch", json!({ "parameters": { "label": "a" } }))
        .json(202);
    let refused = site
        .client
        .post("/api/jobs/labelled/launch", json!({ "parameters": { "label": "b" } }))
        .json(409);
    assert!(refused["error"].to_string().contains("do not overlap"));
}

#[test]
fn a_failed_instance_is_abandoned() {
    let site = Site::start();
    *site.world.bad_note.lock().unwrap() = MARKUP.into();
    site.app.launch(labelled::with(MARKUP.into())).unwrap_err();
    for page in ["/executions", "/executions/1", "/jobs/labelled"] {
        let html = site.client.get(page).text;
        assert!(html.contains("&lt;img src=x") && !html.contains("<img"), "{page}");
    }
    assert_eq!(site.client.post("/executions/1/abandon", "").header("location"), "/executions/1");
    assert_eq!(statuses(&site.app), [Status::Abandoned]);
    assert_eq!(site.client.post("/api/executions/1/restart", "").status, 409);
}

#[test]
fn the_history_is_filtered_and_paged() {
    let site = Site::start();
    *site.world.bad_note.lock().unwrap() = "3".into();
    (1..=5).for_each(|number| drop(site.app.launch(labelled::with(number.to_string()))));
    site.app.launch(statements::with(vec!["north".into()], false)).unwrap();
    let page = |query: &str| {
        let page = site.client.get(&format!("/api/executions?{query}")).json(200);
        let ids: Value =
            page["executions"].as_array().unwrap().iter().map(|line| line["id"].clone()).collect();
        json!([ids, page["next"]])
    };
    assert_eq!(page("job=labelled&status=completed&limit=2"), json!([[5, 4], { "before": 4 }]));
    assert_eq!(page("job=labelled&status=completed&limit=2&before=4"), json!([[2, 1], null]));
    assert_eq!(page("status=FAILED"), json!([[3], null]));
    let jobs = site.client.get("/api/jobs").json(200);
    assert_eq!([&jobs[0]["last"], &jobs[2]["last"]["id"]], [&json!(null), &json!(5)]);
    assert_eq!(jobs[2]["next_fire"], jobs[2]["schedules"][0]["next_fire"].as_str().unwrap());
    assert_eq!(
        site.client.get("/api/jobs/labelled").json(200)["graph"]["vertices"][1]["label"],
        "note"
    );
}

#[test]
fn skips_are_paged_and_downloaded() {
    let site = Site::start();
    site.app
        .launch(payments::with(payments_file(site.folder.path(), 4500), 1000, Report::Never))
        .unwrap();
    let (mut query, mut places) = (String::new(), Vec::new());
    loop {
        let page = site.client.get(&format!("/api/executions/1/skips?limit=225{query}")).json(200);
        places.extend(
            page["skips"]
                .as_array()
                .unwrap()
                .iter()
                .map(|skip| skip["place"].as_str().unwrap().rsplit(' ').next().unwrap().to_owned()),
        );
        let Some(step) = page["next"]["step"].as_str() else { break };
        query = format!("&step={step}&number={}", page["next"]["number"]);
    }
    assert_eq!(places, (1..=450).map(|tenth| (tenth * 10 + 1).to_string()).collect::<Vec<_>>());

    let raw = site.client.get("/api/executions/1/skips/raw");
    let lines: String = (1..=450).map(|tenth| format!("{},{MARKUP},-5\n", tenth * 10)).collect();
    assert_eq!(raw.text, format!("id,payer,cents\n{lines}"));
    assert_eq!(raw.header("content-disposition"), "attachment; filename=\"skips-1.txt\"");
    assert_eq!(
        [raw.header("content-type"), raw.header("x-content-type-options")],
        ["application/octet-stream", "nosniff"]
    );
    assert_eq!(
        site.client.get("/api/executions/1/skips/jsonl?only=load").text.lines().count(),
        450
    );
    assert_eq!(site.client.get("/api/executions/1/skips/jsonl?only=prepare").text, "");
    assert_eq!(site.client.get("/executions/1/skip?step=load&number=451").status, 404);
}

#[test]
fn the_form_gives_lists_flags_and_defaults() {
    let site = Site::start();
    assert!(site.client.get("/jobs/statements").text.contains("checked"));
    let launched = site.client.post("/jobs/statements", "regions=north%0D%0A%0D%0Asouth+east");
    assert_eq!(launched.header("location"), "/executions/1");
    assert_eq!(
        site.client.wait_for(1, "COMPLETED")["parameters"],
        json!({ "regions": ["north", "south east"], "audit": false })
    );

    let refused = site.client.post("/jobs/payments", "file=%22%3E%3Cb%3E&max-skips=many&report=");
    assert_eq!(refused.status, 400);
    assert!(
        refused.text.contains("invalid value &quot;many&quot;")
            && refused.text.contains("value=\"&quot;&gt;&lt;b&gt;\"")
    );
}

#[test]
fn many_partitions_are_one_line_with_pages_of_their_own() {
    let site = Site::start();
    *site.world.bad_note.lock().unwrap() = "region 119".into();
    site.app
        .launch(statements::with((0..120).map(|number| format!("region {number}")).collect(), true))
        .unwrap_err();
    let execution = site.client.get("/executions/1").text;
    assert!(execution.contains("119 done") && !execution.contains("note[region 7]"), "{execution}");
    let first = site.client.get("/executions/1/steps?site=note").text;
    assert_eq!(first.matches("<span class=\"name\">").count(), 50);
    assert!(first.contains("cannot close region 119") && first.contains("from=50"));
    assert_eq!(
        site.client
            .get("/executions/1/steps?site=note&from=100")
            .text
            .matches("<span class=\"name\">")
            .count(),
        20
    );
}

#[test]
fn a_run_that_an_operator_was_stopping_at_the_shutdown_stays_stopped() {
    let (app, world) = app_on(Database::in_memory());
    let app = app.job::<stubborn>();
    let serving = Server::new(app.clone()).listen("127.0.0.1:0".parse().unwrap()).start().unwrap();
    let client = Client { address: serving.address(), token: serving.token().expose().clone() };
    world.hold(true);
    client.post("/api/jobs/stubborn/launch", "").json(202);
    eventually("the step", || world.notes() == ["started"]);
    client.post("/api/executions/1/stop", "").json(202);
    eventually("the stop to be heard", || world.notes() == ["started", "asked to stop"]);
    let shutting_down = std::thread::spawn(move || serving.shut_down());
    eventually("the shutdown", || client.post("/api/jobs/stubborn/launch", "").status == 503);
    world.hold(false);
    shutting_down.join().unwrap();

    Scheduler::open(&app, Timestamp::now()).unwrap().run_due(Timestamp::now()).unwrap();
    assert_eq!(statuses(&app), [Status::Stopped]);
}

#[test]
fn empty_fields_needless_slashes_and_head_are_understood() {
    let site = Site::start();
    site.app.launch(labelled::with("a".into())).unwrap();
    let page = site.client.get("/api//executions/?job=&status=&before=&limit=").json(200);
    assert_eq!(page["executions"][0]["id"], 1);
    let head = site.client.send("HEAD", "/", &[("authorization", &site.client.bearer())], "");
    assert_eq!((head.status, head.header("content-type")), (200, "text/html; charset=utf-8"));
}

#[writer]
fn ignore(_numbers: &[(u32,)]) {}

#[step]
fn discard(file: PathBuf) -> impl ChunkStep {
    read(Csv::<(u32,)>::from(file)).skip(10, when!(_)).write(ignore::with())
}

#[job]
fn two_files(folder: PathBuf) -> JobResult {
    discard(folder.join("a.csv"))?;
    discard(folder.join("b.csv"))?;
    Ok(())
}

#[test]
fn a_download_that_fails_midway_does_not_look_whole() {
    let site = Site::start();
    // One file cannot have both headers, which shows only after the first step's records are sent.
    for name in ["a", "b"] {
        std::fs::write(site.folder.path().join(format!("{name}.csv")), format!("{name}\nbad\n"))
            .unwrap();
    }
    site.app.launch(two_files::with(site.folder.path().into())).unwrap();
    let download = |form| {
        site.client.raw(&format!(
            "GET /api/executions/1/skips/{form} HTTP/1.1\r\nHost: localhost\r\n\
             Authorization: {}\r\nConnection: close\r\n\r\n",
            site.client.bearer()
        ))
    };
    const LAST_CHUNK: &str = "\r\n0\r\n\r\n";
    assert!(download("jsonl").ends_with(LAST_CHUNK));
    let broken = download("raw");
    // What was sent may be lost with the connection.
    let has_begun = broken.starts_with("HTTP/1.1 200") && broken.contains("chunked");
    assert!(broken.is_empty() || has_begun && !broken.ends_with(LAST_CHUNK), "{broken}");
}
