//! The `serve` command of the examples, as a process that gets signals.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use batch_core::prelude::*;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Client, eventually};

fn program(folder: &TempDir) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_batch-examples"));
    command.current_dir(folder).env_clear();
    command
}

struct Process {
    child: Child,
    client: Client,
}

impl Process {
    fn serve(folder: &TempDir, arguments: &[&str]) -> Self {
        Self::serve_as(program(folder), folder, arguments)
    }

    fn serve_as(mut command: Command, folder: &TempDir, arguments: &[&str]) -> Self {
        let log =
            std::fs::File::options().create(true).append(true).open(folder.path().join("log"));
        command.args(["serve", "--listen", "127.0.0.1:0", "--log-format", "json"]).args(arguments);
        let mut child = command.stdout(Stdio::piped()).stderr(log.unwrap()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let line = lines.next().unwrap().unwrap();
        let (address, token) =
            line.strip_prefix("dashboard: http://").unwrap().split_once("/?token=").unwrap();
        Self {
            client: Client { address: address.parse().unwrap(), token: token.to_owned() },
            child,
        }
    }

    fn end(mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap().code()
    }

    fn wait_for_progress(&self, id: u64) {
        let is_loading = |execution: Value| {
            execution["steps"][1]["execution"] == id
                && execution["steps"][1]["read"].as_u64() > Some(0)
        };
        eventually("a commit", || {
            serde_json::from_str(&self.client.get(&format!("/api/executions/{id}")).text)
                .is_ok_and(is_loading)
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn printed(folder: &TempDir, arguments: &[&str]) -> String {
    let output = program(folder).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn sigterm_stops_a_run_cleanly_and_neither_it_nor_a_kill_loses_the_run() {
    const ORDERS: u64 = 200_000;
    let folder = TempDir::new().unwrap();
    let rows: String =
        (0..ORDERS).map(|id| format!("{id},Ana,ana@example.com,de,1,100,2026-03-01,\n")).collect();
    let header = "id,customer,email,country,quantity,unit_cents,ordered_on,note";
    std::fs::write(folder.path().join("orders.csv"), format!("{header}\n{rows}")).unwrap();

    let first = Process::serve(&folder, &[]);
    let token = first.client.token.clone();
    first
        .client
        .post(
            "/api/jobs/import-orders/launch",
            json!({ "parameters": { "input": "orders.csv", "chunk": 100 } }),
        )
        .json(202);
    first.wait_for_progress(1);
    assert_eq!(first.end(Signal::TERM), Some(0));
    assert!(printed(&folder, &["show", "1"]).starts_with("import-orders STOPPED"));

    let second = Process::serve(&folder, &[]);
    second.wait_for_progress(2);
    assert_eq!(second.end(Signal::KILL), None);
    assert!(printed(&folder, &["show", "2"]).starts_with("import-orders CRASHED"));

    let third = Process::serve(&folder, &[]);
    assert_eq!(third.client.wait_for(3, "COMPLETED")["steps"][1]["written"], ORDERS);
    assert_eq!(
        third.client.metric("batch_items_written_total{job_name=\"import-orders\"}"),
        ORDERS as f64
    );
    assert_eq!(
        third.client.metric("batch_runs_total{job_name=\"import-orders\",status=\"crashed\"}"),
        1.0
    );
    assert_eq!(third.end(Signal::INT), Some(0));

    let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let end = lines
        .iter()
        .find(|line| line["message"] == "job import-orders COMPLETED (execution 3)")
        .unwrap();
    assert_eq!((&end["level"], &end["spans"][0]["execution"]), (&json!("INFO"), &json!(3)));
    assert!(!log.contains(&token));
}

#[test]
fn two_processes_backfill_each_night_once() {
    let folder = TempDir::new().unwrap();
    let since = (Timestamp::now() - std::time::Duration::from_secs(5 * 86_400)).to_string();
    let servers = [(); 2].map(|()| Process::serve(&folder, &["--since", &since]));
    let completed = "batch_runs_total{job_name=\"daily-sales\",status=\"completed\"}";
    let schedule = schedule!("0 30 2 * * *", zone = "Europe/Berlin");
    let nights = || {
        let fires = std::iter::successors(schedule.next_after(since.parse().unwrap()), |fire| {
            schedule.next_after(fire.timestamp())
        });
        fires
            .take_while(|fire| fire.timestamp() <= Timestamp::now())
            .map(|fire| fire.day_before())
            .collect::<Vec<_>>()
    };
    eventually("the backfill", || servers[1].client.metric(completed) == nights().len() as f64);
    assert_eq!(servers.map(|server| server.end(Signal::TERM)), [Some(0); 2]);
    let history: Vec<Value> =
        serde_json::from_str(&printed(&folder, &["history", "--json"])).unwrap();
    let days: Vec<Date> = history
        .iter()
        .rev()
        .map(|run| run["parameters"]["day"].as_str().unwrap().parse().unwrap())
        .collect();
    assert_eq!(days, nights());
    assert!(folder.path().join(format!("reports/sales-{}.csv", days[0])).exists());
}

#[test]
fn a_run_of_another_process_is_shown() {
    let folder = TempDir::new().unwrap();
    let server = Process::serve(&folder, &[]);
    printed(&folder, &["run", "daily-sales", "--day", "2020-01-01"]);
    assert!(server.client.get("/executions").text.contains("2020-01-01"));
    assert!(
        server.client.metric("batch_last_success_timestamp_seconds{job_name=\"daily-sales\"}")
            > 0.0
    );
}

#[test]
fn a_launch_by_hand_does_not_overlap_a_fire() {
    let folder = TempDir::new().unwrap();
    let by_hand = ["run", "daily-sales", "--database", "target.db", "--day"];
    printed(&folder, &[&by_hand[..], &["2020-01-01"]].concat());
    let target: Database = folder.path().join("target.db").to_str().unwrap().parse().unwrap();
    let holder = target.connect().unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let since = (Timestamp::now() - std::time::Duration::from_secs(2 * 86_400)).to_string();
    let _server = Process::serve(&folder, &["--since", &since, "--database", "target.db"]);
    eventually("a fire", || printed(&folder, &["history"]).contains("RUNNING"));

    let another_day = [&by_hand[..], &["2020-01-02"]].concat();
    for arguments in [&another_day[..], &["restart", "1"]] {
        let refused = program(&folder).args(arguments).output().unwrap();
        assert_eq!(refused.status.code(), Some(5));
        assert!(String::from_utf8_lossy(&refused.stderr).contains("running for its schedule"));
    }
    drop(holder);
    eventually("the fires end", || {
        program(&folder).args(&another_day).output().unwrap().status.success()
    });
}

#[test]
fn jobs_shows_the_next_fire_and_creates_no_repository() {
    let folder = TempDir::new().unwrap();
    let jobs: Vec<Value> = serde_json::from_str(&printed(&folder, &["jobs", "--json"])).unwrap();
    let next = jobs.iter().find(|job| job["name"] == "daily-sales").unwrap()["next_fire"]
        .as_str()
        .unwrap();
    assert!(next.parse::<Timestamp>().unwrap().duration_since(Timestamp::now()).as_hours() <= 25);
    assert!(
        printed(&folder, &["jobs"])
            .contains(&format!("next fire: {next} (0 30 2 * * *, Europe/Berlin)"))
    );
    assert!(!folder.path().join("batch.db").exists());
}

#[test]
fn the_real_clock_fires() {
    let (app, world) = crate::support::app_on(Database::in_memory());
    let app = app.schedule::<crate::jobs::labelled>(schedule!("* * * * * *"), |fire| {
        crate::jobs::labelled::with(fire.timestamp().as_second().to_string())
    });
    let serving =
        batch_core::Server::new(app).listen("127.0.0.1:0".parse().unwrap()).start().unwrap();
    eventually("two fires", || world.notes().len() >= 2);
    serving.shut_down();
    let seconds: Vec<i64> = world.notes().iter().map(|note| note.parse().unwrap()).collect();
    assert!(seconds.windows(2).all(|pair| pair[1] == pair[0] + 1), "{seconds:?}");
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let folder = TempDir::new().unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let cases = [
        (["--listen", "0.0.0.0:0"], 2, "BATCH_TOKEN"),
        (["--listen", &taken], 1, "cannot listen"),
        (["--since", "yesterday"], 2, "such as 2027-01-31"),
    ];
    for (arguments, status, cause) in cases {
        let output = program(&folder).arg("serve").args(arguments).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && error.contains(cause), "{error}");
    }
    assert!(!folder.path().join("batch.db").exists());
}

/// Puts the clock of the programs from [`on_own_clock`] this far from the real one, as in `+3d`.
fn set_clock(folder: &TempDir, offset: &str) {
    std::fs::write(folder.path().join("clock.new"), offset).unwrap();
    std::fs::rename(folder.path().join("clock.new"), folder.path().join("clock")).unwrap();
}

fn on_own_clock(folder: &TempDir) -> Command {
    let library =
        Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let mut command = program(folder);
    command.env("LD_PRELOAD", String::from_utf8(library.unwrap().stdout).unwrap().trim());
    command.env("FAKETIME_TIMESTAMP_FILE", folder.path().join("clock"));
    command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    command
}

fn wait_for_log(folder: &TempDir, words: &str) {
    eventually(words, || {
        std::fs::read_to_string(folder.path().join("log")).unwrap().contains(words)
    });
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_is_three_days_ahead_for_a_moment_uses_up_no_fire() {
    let folder = TempDir::new().unwrap();
    set_clock(&folder, "+0");
    let server = Process::serve_as(on_own_clock(&folder), &folder, &[]);
    let history = || printed(&folder, &["history", "--json"]).matches("daily-sales").count();
    set_clock(&folder, "+3d");
    wait_for_log(&folder, "clock has jumped");
    set_clock(&folder, "+0");
    wait_for_log(&folder, "follow the system's clock again");
    assert!(!server.client.get("/").text.contains("Ran ahead"));
    // The real clock may have come to a fire meanwhile.
    assert!(history() <= 1);
}

#[test]
#[ignore = "needs faketime"]
fn fires_that_a_start_on_a_wrong_clock_used_up_are_shown_and_can_be_run() {
    let folder = TempDir::new().unwrap();
    assert_eq!(Process::serve(&folder, &[]).end(Signal::TERM), Some(0));
    set_clock(&folder, "+3d");
    let misled = Process::serve_as(on_own_clock(&folder), &folder, &[]);
    let day = misled.client.wait_for(3, "COMPLETED")["parameters"]["day"].clone();
    assert_eq!(misled.end(Signal::TERM), Some(0));

    let server = Process::serve(&folder, &[]);
    wait_for_log(&folder, "a clock is or was wrong");
    wait_for_log(&folder, "repeat it with `run --new`");
    assert!(server.client.get("/").text.contains("Ran ahead of the clock"));
    assert!(server.client.get("/jobs/daily-sales").text.contains("a clock is or was wrong"));
    printed(&folder, &["run", "daily-sales", "--day", day.as_str().unwrap(), "--new"]);
}
