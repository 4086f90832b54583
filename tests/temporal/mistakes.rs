//! A deployment that is wrong gets an error that says how.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use batch_core::prelude::*;
use batch_temporal::Temporal;
use batch_tests::postgres::TestDatabase;
use batch_tests::process::Process;

use crate::cluster::{Cluster, Target, names_in};
use crate::orders::BAD;

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_worker_that_lacks_the_step() {
    let cluster = Cluster::new(Target::Table);
    let mut temporal = Temporal::at(&cluster.temporal);
    temporal.task_queue.clone_from(&cluster.task_queue);
    let stop = Arc::new(AtomicBool::new(false));
    let flag = stop.clone();
    let worker = std::thread::spawn(move || temporal.work(&App::new(), NonZeroUsize::MIN, flag));
    cluster.launch().wait().exits(1).logs(
        "the worker's program has no step `load` in a job `import-order-files`. Deploy the launcher's build",
    );
    stop.store(true, Ordering::Relaxed);
    worker.join().unwrap().unwrap();
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_worker_with_another_database() {
    let (cluster, other) = (Cluster::new(Target::Table), TestDatabase::create());
    let _worker =
        Process::start(cluster.command("first").args(["worker", "--database", other.url()]));
    let launcher = cluster.launch().wait().exits(1).logs("is not the one that the launcher uses");
    let password = other.url().split([':', '@']).nth(2).unwrap();
    assert!(!launcher.stderr.contains(password));
    assert!(!other.database().connect().unwrap().has_table("_batch_schema").unwrap());
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn no_database_to_share_is_refused_before_anything_runs() {
    let cluster = Cluster::new(Target::Files);
    for command in [&mut cluster.launcher(BAD), cluster.command("launcher").arg("worker")] {
        let refused = Process::start(command.env_remove("BATCH_DATABASE")).wait().exits(2);
        refused.logs("Give the launcher and every worker the same database with `--database");
    }
    assert_eq!(names_in(&cluster.path("launcher")), [""; 0]);
    Process::start(cluster.command("launcher").env_remove("BATCH_DATABASE").args(["run", "hello"]))
        .wait()
        .exits(0);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_namespace_that_does_not_exist() {
    let cluster = Cluster::new(Target::Table);
    for command in [&mut cluster.launcher(BAD), cluster.command("first").arg("worker")] {
        let refused =
            Process::start(command.args(["--temporal-namespace", "nowhere"])).wait().exits(1);
        refused.logs("nowhere").logs("not found");
    }
}

#[step]
fn list(name: &str, path: &str) -> impl ChunkStep {
    read(names::with(name.to_owned())).write(FileWriter::to(path))
}

#[reader]
fn names(name: &String) -> impl Iterator<Item = (String,)> + use<> {
    std::iter::once((name.clone(),))
}

/// The paths are text, because a parameter that is a `PathBuf` is made absolute.
#[job]
fn lists(name: String, paths: Vec<String>) -> JobResult {
    partition(paths, |path| list(&name, path))?;
    Ok(())
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn arguments_too_large_to_send() {
    let cluster = Cluster::new(Target::Files);
    let app = App::new().job::<lists>().repository(cluster.database.database());
    let app = app.dispatcher(Temporal::at(&cluster.temporal).dispatcher().unwrap());
    let error = app.launch(lists::with("x".repeat(1 << 20), vec!["a.csv".into()])).unwrap_err();
    assert!(error.to_string().contains("may take 1 MiB"));
}

/// Hands each partition to a worker in this process, as if the launcher ran in another folder.
struct FromElsewhere(App);

impl batch_core::remote::Dispatcher for FromElsewhere {
    fn dispatch(
        &self,
        step: &batch_core::remote::RemoteStep,
        _: &Context<'_>,
    ) -> batch_core::Result<()> {
        let mut sent = serde_json::to_value(step).unwrap();
        sent["folder"] = "/srv/launcher".into();
        self.0.run_remote(&serde_json::from_value(sent).unwrap(), 1, Arc::default())
    }

    fn capacity(&self) -> usize {
        1
    }
}

#[test]
fn a_relative_path_that_would_name_another_file() {
    let app =
        App::new().job::<lists>().repository(Database::in_memory()).database(Database::in_memory());
    let launcher = app.clone().dispatcher(FromElsewhere(app));
    let error =
        launcher.launch(lists::with("x".into(), vec!["a.csv".into()])).unwrap_err().to_string();
    assert!(
        error.contains("a.csv is a relative path") && error.contains("/srv/launcher"),
        "{error}"
    );
}
