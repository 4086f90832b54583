//! Watching, stopping and waiting.

use batch_tests::process::{Process, Signal, wait_until};
use batch_tests::temporal::OwnTemporal;

use crate::cluster::{Cluster, Target, total};
use crate::orders::{BAD, FILES, ROWS_PER_FILE};

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn progress_shows_while_it_runs_and_stop_reaches_the_workers() {
    let cluster = Cluster::new(Target::Table).patient();
    cluster.brake(Some(""));
    let mut workers = cluster.three_workers();
    let launcher = cluster.launch();
    let caught = cluster.catch_at_work("first", &workers[0]);
    wait_until("`show` has the partition's progress", || {
        cluster.ask(&["show", "1"])["steps"].as_array().unwrap().iter().any(|step| {
            let is_under_way = step["status"] == "RUNNING" && step["progress"].as_f64() > Some(0.0);
            step["name"] == *caught.step && is_under_way && step["skipped"] != 0
        })
    });
    wait_until("`skips` has a record", || cluster.ask(&["skips", "1"])[0].is_object());
    let on_dashboard = ask_dashboard(&cluster, "api/executions/1");
    assert!(total(&on_dashboard, "read") > 0 && total(&on_dashboard, "skipped") > 0);

    cluster.ask(&["stop", "1"]);
    let stopped = launcher.wait().exits(3).json();
    workers[0].wait_for_log(&format!("step {} stopped", caught.step));
    assert_eq!(total(&stopped, "read"), cluster.rows_read());
    assert!(cluster.rows_read() < FILES * ROWS_PER_FILE);

    cluster.brake(None);
    assert!(!cluster.assert_exact(cluster.launch()).stderr.contains("still with the workers"));
}

fn ask_dashboard(cluster: &Cluster, path: &str) -> serde_json::Value {
    const TOKEN: &str = "a-token-that-is-long-enough-for-a-test";
    let serve = ["serve", "--listen", "127.0.0.1:0", "--token", TOKEN];
    let mut server = Process::start(cluster.command("launcher").args(serve));
    server.wait_for_log("listening on ");
    let log = server.log();
    let url = log.split_once("listening on ").unwrap().1.lines().next().unwrap();
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let request =
        agent.get(format!("{url}{path}")).header("Authorization", format!("Bearer {TOKEN}"));
    serde_json::from_reader(request.call().unwrap().into_body().into_reader()).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn stop_reaches_a_worker_without_the_server() {
    let server = OwnTemporal::start();
    let cluster = Cluster::on(&server.address, Target::Table);
    cluster.brake(Some(""));
    let (mut worker, mut launcher) = (cluster.worker("first"), cluster.launch());
    let caught = cluster.catch_at_work("first", &worker);
    server.kill();
    launcher.signal(Signal::TERM);
    let stopped = launcher.wait().exits(3).json();
    worker.wait_for_log(&format!("step {} was taken from this worker", caught.step));
    assert_eq!(total(&stopped, "read"), cluster.rows_read());

    // The workflows of the stopped execution come back with the server.
    cluster.brake(None);
    server.restart();
    cluster.assert_exact(cluster.launch());
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_worker_that_is_told_to_end_hands_its_partition_back() {
    let cluster = Cluster::new(Target::Files).patient();
    cluster.brake(Some(""));
    let (mut first, launcher) = (cluster.worker("first"), cluster.launch());
    let caught = cluster.catch_at_work("first", &first);
    first.signal(Signal::TERM);
    first.wait().exits(0).logs(&format!("step {} stopped", caught.step));
    cluster.brake(None);
    let second = cluster.worker("second");
    cluster.assert_exact(launcher);
    assert!(!second.log().contains("has lost its worker"));
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_rerun_with_other_arguments_does_not_settle_for_the_old_ones() {
    let cluster = Cluster::new(Target::Table);
    let mut launcher = Process::start(&mut cluster.launcher(0));
    launcher.wait_for_log("no worker answers");
    launcher.kill();
    let (launcher, _worker) = (cluster.launch(), cluster.worker("first"));
    assert!(!cluster.assert_exact(launcher).stderr.contains("still with the workers"));
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn the_queued_partitions_of_an_abandoned_instance_write_nothing() {
    let cluster = Cluster::new(Target::Table).patient();
    let mut launcher = cluster.launch();
    launcher.wait_for_log("no worker answers");
    launcher.kill();
    Process::start(cluster.command("launcher").args(["abandon", "1"])).wait().exits(0);
    let worker = cluster.worker("first");
    wait_until("the worker has been refused each", || {
        worker.log().matches("was taken from this worker").count() as u64 == FILES
    });
    assert_eq!(cluster.rows_read(), 0);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn queued_partitions_write_nothing_beside_a_new_instance() {
    let cluster = Cluster::new(Target::Table).patient();
    let mut first = cluster.launch();
    first.wait_for_log("no worker answers");
    first.kill();
    let mut second = Process::start(cluster.launcher(BAD).arg("--new"));
    second.wait_for_log("no worker answers");
    let worker = cluster.worker("first");
    wait_until("the worker has been refused each old one", || {
        worker.log().matches("was taken from this worker").count() as u64 == FILES
    });
    cluster.assert_exact(second);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn with_no_worker_it_says_so_and_waits() {
    let cluster = Cluster::new(Target::Table);
    let mut launcher = cluster.launch();
    launcher.wait_for_log(&format!("no worker answers on task queue `{}`", cluster.task_queue));
    launcher.wait_for_log("Waiting, for up to 300 s");
    let _worker = cluster.worker("first");
    cluster.assert_exact(launcher);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn when_the_last_worker_dies_the_wait_has_an_end() {
    let cluster = Cluster::new(Target::Table);
    cluster.brake(Some(""));
    let mut worker = cluster.worker("first");
    worker.wait_for_log("takes partitions");
    let launcher =
        Process::start(cluster.launcher(BAD).args(["--temporal-wait", "2", "--threads", "2"]));
    cluster.catch_at_work("first", &worker);
    worker.kill();
    let launcher = launcher.wait().exits(1).logs("gave up after 2 s: no worker answers");
    assert_eq!(launcher.stderr.matches("Waiting, for up to").count(), 1);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn with_no_server_both_say_so_and_wait() {
    let server = OwnTemporal::start();
    server.kill();
    let cluster = Cluster::on(&server.address, Target::Table);
    let unreachable = format!("cannot reach Temporal at {}", server.address);
    for command in [&mut cluster.launcher(BAD), cluster.command("first").arg("worker")] {
        let impatient = Process::start(command.args(["--temporal-wait", "1"])).wait().exits(1);
        impatient.logs(&format!("gave up after 1 s: {unreachable}"));
    }

    let (mut worker, mut launcher) = (cluster.worker("first"), cluster.launch());
    worker.wait_for_log(&unreachable);
    launcher.wait_for_log(&unreachable);
    server.restart();
    cluster.assert_exact(launcher);
}
