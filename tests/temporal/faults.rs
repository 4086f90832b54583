//! Sixteen files on three workers: whatever is lost on the way, every row arrives exactly once.

use batch_tests::process::{Ended, Process, Signal, wait_until};
use batch_tests::temporal::OwnTemporal;

use crate::cluster::{Cluster, Target, names_in};
use crate::orders::BAD;

macro_rules! on_both_targets {
    ($($fault:ident),*) => {$(
        mod $fault {
            #[test]
            #[ignore = "needs PostgreSQL and Temporal"]
            fn into_a_table() {
                super::$fault(super::Target::Table);
            }

            #[test]
            #[ignore = "needs PostgreSQL and Temporal"]
            fn into_files() {
                super::$fault(super::Target::Files);
            }
        }
    )*};
}

on_both_targets!(
    worker_killed,
    worker_frozen_and_thawed,
    launcher_killed,
    server_restarted,
    skip_limit_shared
);

fn worker_killed(target: Target) {
    let cluster = Cluster::new(target);
    cluster.brake(Some(""));
    let (mut workers, launcher) = (cluster.three_workers(), cluster.launch());
    let caught = cluster.catch_at_work("first", &workers[0]);
    workers[0].signal(Signal::KILL);
    cluster.brake(None);
    cluster.assert_exact(launcher);
    assert!(cluster.checkpoint(&caught.step).attempt > caught.attempt);
    for name in ["first", "second", "third"] {
        assert_eq!(names_in(&cluster.path(name)), [""; 0], "a worker has made a repository");
    }
}

fn worker_frozen_and_thawed(target: Target) {
    let cluster = Cluster::new(target);
    cluster.brake(Some(""));
    let (mut workers, launcher) = (cluster.three_workers(), cluster.launch());
    let caught = cluster.catch_at_work("first", &workers[0]);
    workers[0].freeze();
    cluster.brake(Some(&caught.step));

    // It wakes while its successor is writing the same partition.
    let frozen_at = cluster.checkpoint(&caught.step).read;
    wait_until("another worker has committed more", || {
        let now = cluster.checkpoint(&caught.step);
        now.attempt > caught.attempt && now.read > frozen_at
    });
    workers[0].signal(Signal::CONT);
    wait_until("the thawed worker gives the partition up", || {
        workers[0].log().matches(&format!("step {} ", caught.step)).count() > 1
    });
    cluster.brake(None);
    cluster.assert_exact(launcher);
    assert!(!workers[0].log().contains(&format!("step {} completed", caught.step)));
}

fn launcher_killed(target: Target) {
    let cluster = Cluster::new(target).patient();
    cluster.brake(Some(""));
    let (workers, launcher) = (cluster.three_workers(), cluster.launch());
    let caught = cluster.catch_at_work("first", &workers[0]);
    launcher.kill();
    let read = cluster.rows_read();
    wait_until("the workers go on alone", || cluster.rows_read() > read);

    let mut launcher = cluster.launch();
    launcher.wait_for_log(&format!("step {} is still with the workers", caught.step));
    cluster.brake(None);
    cluster.assert_exact(launcher);
    assert_eq!(cluster.checkpoint(&caught.step).epoch, caught.epoch, "it was interrupted");
}

fn server_restarted(target: Target) {
    lose_the_server(target, |_| {});
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn server_restarted_without_its_data() {
    lose_the_server(Target::Table, OwnTemporal::lose_data).logs("has forgotten step");
}

fn lose_the_server(target: Target, while_down: fn(&OwnTemporal)) -> Ended {
    let server = OwnTemporal::start();
    let cluster = Cluster::on(&server.address, target);
    cluster.brake(Some(""));
    let (workers, mut launcher) = (cluster.three_workers(), cluster.launch());
    cluster.catch_at_work("first", &workers[0]);
    server.kill();
    launcher.wait_for_log(&format!("cannot reach Temporal at {}", server.address));
    while_down(&server);
    server.restart();
    cluster.brake(None);
    cluster.assert_exact(launcher)
}

/// No file comes near the limit by itself.
fn skip_limit_shared(target: Target) {
    let cluster = Cluster::new(target).patient();
    let _workers = cluster.three_workers();
    Process::start(&mut cluster.launcher(BAD - 1))
        .wait()
        .exits(1)
        .logs(&format!("The limit of {} skips is used up", BAD - 1))
        .logs("on worker ");
    assert_eq!(cluster.ask(&["skips", "1"]).as_array().unwrap().len() as u64, BAD - 1);
    cluster.assert_exact(cluster.launch());
}
