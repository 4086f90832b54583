//! What a scheduler runs, on a clock that the test sets.

use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::SeqCst;

use batch_core::Status::{Abandoned, Completed, Crashed, Failed};
use batch_core::prelude::*;
use batch_core::{Scheduler, Since};
use batch_tests::postgres::TestDatabase;
use tempfile::TempDir;

use crate::jobs::{fragile, labelled, nightly, sweep};
use crate::support::{app_on, at, eventually, statuses};

fn noon(day: u8) -> Timestamp {
    at(&format!("2027-01-{day:02}T12:00:00Z"))
}

fn days(days: impl IntoIterator<Item = u8>) -> Vec<String> {
    days.into_iter().map(|day| format!("2027-01-{day:02}")).collect()
}

/// A server that starts at noon on this day, does what is due, and ends.
fn serve_on(app: &App, day: u8) {
    Scheduler::open(app, noon(day)).unwrap().run_due(noon(day)).unwrap();
}

fn daily(app: App, catch_up: CatchUp) -> App {
    app.schedule::<labelled>(schedule!("30 2 * * *").catch_up(catch_up), |fire| {
        labelled::with(fire.date().to_string())
    })
}

#[test]
fn a_fire_runs_when_due_and_only_once() {
    let (app, world) = app_on(Database::in_memory());
    let mut scheduler = Scheduler::open(&app.job::<nightly>(), noon(1)).unwrap();
    scheduler.run_due(at("2027-01-02T02:29:59.9+01:00")).unwrap();
    assert_eq!(world.notes(), days([]));
    for now in [
        "2027-01-02T02:30:00+01:00",
        "2027-01-02T02:30:01+01:00",
        "2027-01-01T00:00:00Z",
        "2027-01-02T09:00:00Z",
    ] {
        scheduler.run_due(at(now)).unwrap();
        assert_eq!(world.notes(), days([2]));
    }
}

fn servers_fire_once(repository: Database) {
    let (app, world) = app_on(repository);
    let app = app.job::<nightly>().job::<sweep>();
    *world.bad_note.lock().unwrap() = "2027-01-04".into();
    let mut servers = [(); 3].map(|()| Scheduler::open(&app, noon(1)).unwrap());
    for day in 2..=7 {
        std::thread::scope(|scope| {
            for server in &mut servers {
                scope.spawn(move || server.run_due(noon(day)).unwrap());
            }
        });
    }
    let (sweeps, nights): (Vec<_>, Vec<_>) =
        world.notes().into_iter().partition(|note| note == "sweep");
    assert_eq!((nights, sweeps.len()), (days(2..=7), 6));
}

#[test]
fn servers_on_one_repository_run_each_fire_once() {
    servers_fire_once(Database::in_memory());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn servers_on_postgres_run_each_fire_once() {
    let database = TestDatabase::create();
    servers_fire_once(database.database());
}

#[test]
fn missed_fires_are_caught_up_by_the_policy() {
    for (catch_up, expected) in
        [(CatchUp::All, days(2..=5)), (CatchUp::Latest, days([5])), (CatchUp::None, days([]))]
    {
        let (app, world) = app_on(Database::in_memory());
        let app = daily(app, catch_up);
        serve_on(&app, 1);
        serve_on(&app, 5);
        serve_on(&app, 5);
        assert_eq!(world.notes(), expected, "{catch_up:?}");
        Scheduler::open(&app, noon(5)).unwrap().run_due(at("2027-01-06T02:30:40Z")).unwrap();
        assert_eq!(world.notes(), [expected, days([6])].concat(), "{catch_up:?}");
    }
}

#[test]
fn a_job_without_parameters_runs_once_for_all_that_it_missed() {
    let (app, world) = app_on(Database::in_memory());
    let app = app.job::<sweep>();
    serve_on(&app, 1);
    serve_on(&app, 9);
    assert_eq!(world.notes(), ["sweep"]);
}

#[test]
fn a_schedule_that_is_new_or_comes_back_starts_from_now() {
    let (bare, world) = app_on(Database::in_memory());
    serve_on(&daily(bare.clone(), CatchUp::All), 1);
    serve_on(&bare.clone().job::<labelled>(), 2);
    serve_on(&daily(bare, CatchUp::All), 9);
    assert_eq!(world.notes(), days([]));
}

#[test]
fn several_schedules_of_a_job_run_in_the_order_of_their_fires() {
    let (app, world) = app_on(Database::in_memory());
    let app = [("eu", "0 3 * * *"), ("us", "0 3 * * *"), ("asia", "0 1 * * *")].into_iter().fold(
        app,
        |app, (region, cron)| {
            app.schedule::<labelled>(Schedule::parse(cron, "UTC").unwrap(), move |fire| {
                labelled::with(format!("{region} {}", fire.date()))
            })
        },
    );
    serve_on(&app, 1);
    serve_on(&app, 3);
    let on = |day| ["asia", "eu", "us"].map(|region| format!("{region} 2027-01-0{day}"));
    assert_eq!(world.notes(), [on(2), on(3)].concat());
}

#[test]
fn since_runs_what_was_never_launched_whatever_the_policy() {
    let (app, world) = app_on(Database::in_memory());
    let app = daily(app, CatchUp::None).job::<sweep>();
    *world.bad_note.lock().unwrap() = "2027-01-05".into();
    app.launch(labelled::with("2027-01-04".into())).unwrap();
    for _ in 0..2 {
        let mut scheduler = Scheduler::open(&app, noon(6)).unwrap();
        scheduler.backfill("2027-01-03".parse().unwrap(), None).unwrap();
        scheduler.run_due(noon(6)).unwrap();
        assert_eq!(world.notes(), days([4, 3, 5, 6]));
    }
}

#[test]
fn since_includes_its_own_instant_and_loses_no_earlier_catch_up() {
    let (app, world) = app_on(Database::in_memory());
    let app = daily(app, CatchUp::All).job::<fragile>();
    serve_on(&app, 1);
    let mut scheduler = Scheduler::open(&app, noon(5)).unwrap();
    for job in ["labelled", "fragile"] {
        scheduler.backfill("2027-01-04T02:30:00Z".parse().unwrap(), Some(job)).unwrap();
    }
    scheduler.run_due(noon(5)).unwrap();
    assert_eq!(world.notes(), days([2, 3, 4, 5, 4, 5]));
}

#[test]
fn a_backfill_that_cannot_be_meant_is_refused() {
    let app = app_on(Database::in_memory()).0.job::<nightly>().job::<sweep>();
    let mut scheduler = Scheduler::open(&app, noon(5)).unwrap();
    let cases = [
        ("2027-02-01", None, "in the future"),
        ("2027-01-01", Some("sweep"), "nothing to backfill"),
        ("2027-01-01", Some("nighty"), "no job"),
    ];
    for (since, job, cause) in cases {
        let error = scheduler.backfill(since.parse().unwrap(), job).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!("2027-01-01T05:00".parse::<Since>().is_err());
}

#[test]
fn a_failed_fire_is_not_retried_and_holds_up_no_other() {
    let (app, world) = app_on(Database::in_memory());
    let app = app.job::<nightly>();
    *world.bad_note.lock().unwrap() = "2027-01-02".into();
    [1, 2, 2, 3].into_iter().for_each(|day| serve_on(&app, day));
    assert_eq!((world.notes(), statuses(&app)), (days([2, 3]), vec![Failed, Completed]));
}

#[test]
fn a_fire_that_is_refused_holds_up_no_other() {
    let (app, world) = app_on(Database::in_memory());
    let app = app.job::<fragile>();
    *world.bad_note.lock().unwrap() = "2027-01-02".into();
    app.launch(fragile::with("2027-01-02".into())).unwrap_err();
    app.launch(fragile::with("2027-01-03".into())).unwrap();
    [1, 2, 3, 4].into_iter().for_each(|day| serve_on(&app, day));
    assert_eq!(statuses(&app), [Failed, Completed, Completed]);
}

#[test]
fn a_fire_waits_for_a_run_of_its_job_whoever_started_that() {
    let (app, world) = app_on(Database::in_memory());
    let app = app.job::<nightly>();
    let mut scheduler = Scheduler::open(&app, noon(1)).unwrap();
    world.hold(true);
    let by_hand = app.start(nightly::with("2027-01-20".parse().unwrap()));
    eventually("the run by hand", || !world.notes().is_empty());
    scheduler.run_due(noon(2)).unwrap();
    assert_eq!(world.notes(), days([20]));
    world.hold(false);
    by_hand.wait().unwrap();
    scheduler.run_due(noon(2)).unwrap();
    assert_eq!(world.notes(), days([20, 2]));
}

#[test]
fn a_schedule_that_could_not_work_is_refused_at_the_start() {
    let refusal = |app: App| Scheduler::open(&app, noon(1)).err().unwrap().to_string();
    let (app, _) = app_on(Database::in_memory());
    let hourly = app.clone().schedule::<labelled>(schedule!("0 * * * *"), |fire| {
        labelled::with(fire.date().to_string())
    });
    assert!(refusal(hourly).contains("give the same identifying parameters"));
    assert!(
        refusal(app.schedule::<labelled>(schedule!("0 * * * *"), |_| sweep::with()))
            .contains("calls `sweep`")
    );
    assert!(
        refusal(App::new().repository(Database::in_memory()).job::<nightly>()).contains("World")
    );
}

#[test]
fn fires_that_would_be_one_instance_are_refused_however_far_apart() {
    let open = |app: &App| Scheduler::open(app, noon(1)).map(drop).map_err(|it| it.to_string());
    let by_date = |fire: &Fire| labelled::with(fire.date().to_string());
    let (app, _) = app_on(Database::in_memory());
    let mornings = app.clone().schedule::<labelled>(schedule!("0 6 * * *"), by_date);
    let twice_on_the_first =
        mornings.clone().schedule::<labelled>(schedule!("0 18 1 * *"), by_date);
    let by_day_of_month = app.schedule::<labelled>(schedule!("0 6 * * *"), |fire| {
        labelled::with(fire.date().day().to_string())
    });
    for app in [twice_on_the_first, by_day_of_month] {
        assert!(open(&app).unwrap_err().contains("give the same identifying parameters"));
    }
    // Fires at one instant lose nothing by running once.
    open(&mornings.schedule::<labelled>(schedule!("0 6 1 * *"), by_date)).unwrap();
}

#[test]
fn parameters_that_come_round_again_after_more_than_32_fires_are_refused() {
    for (pattern, label) in [
        ("* * * * *", "%H:%M"),
        ("0 * * * *", "%a %H"),
        ("0 6 * * *", "%m-%d"),
        ("0 * * * *", "%F %H"),
    ] {
        let schedule = Schedule::parse(pattern, "Europe/Berlin").unwrap();
        let app = app_on(Database::in_memory()).0.schedule::<labelled>(schedule, move |fire| {
            labelled::with(fire.zoned().strftime(label).to_string())
        });
        let refusal = Scheduler::open(&app, noon(1)).err().expect(label).to_string();
        assert!(refusal.contains("give the same identifying parameters"), "{refusal}");
    }
}

#[test]
fn fires_that_a_wrong_clock_passed_over_run_at_their_time() {
    let (app, world) = app_on(Database::in_memory());
    let app = daily(app, CatchUp::Latest);
    serve_on(&app, 1);
    serve_on(&app, 4);
    assert_eq!(world.notes(), days([4]));
    let mut scheduler = Scheduler::open(&app, noon(1)).unwrap();
    for day in 1..=5 {
        scheduler.run_due(noon(day)).unwrap();
    }
    assert_eq!(world.notes(), days([4, 2, 3, 5]));
}

#[test]
fn a_wrong_clock_does_not_silence_a_job_without_parameters() {
    let (app, world) = app_on(Database::in_memory());
    let app = app.job::<sweep>();
    [1, 30, 1, 2].into_iter().for_each(|day| serve_on(&app, day));
    assert_eq!(world.notes(), ["sweep"; 2]);
}

#[test]
fn a_clock_that_starts_years_behind_makes_no_fires_of_those_years_due() {
    let (app, world) = app_on(Database::in_memory());
    let app = daily(app, CatchUp::All);
    serve_on(&app, 1);
    let mut scheduler = Scheduler::open(&app, Timestamp::UNIX_EPOCH).unwrap();
    scheduler.run_due(Timestamp::UNIX_EPOCH).unwrap();
    scheduler.run_due(noon(2)).unwrap();
    assert_eq!(world.notes(), days([2]));
}

#[step]
fn copy_lines(input: &Path) -> impl ChunkStep {
    read(Lines::from(input)).write(LinesWriter::to(input.with_extension("out")))
}

#[job]
fn copy(input: PathBuf) -> JobResult {
    copy_lines(&input)?;
    Ok(())
}

#[test]
fn a_fire_whose_completed_instance_has_other_input_holds_up_no_other() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().to_owned();
    let input = move |day: &str| path.join(format!("{day}.txt"));
    let [first, second] = ["2027-01-02", "2027-01-03"].map(&input);
    let app =
        app_on(Database::in_memory()).0.schedule::<copy>(schedule!("0 6 * * *"), move |fire| {
            copy::with(input(&fire.date().to_string()))
        });
    std::fs::write(&first, "early\n").unwrap();
    app.launch(copy::with(first.clone())).unwrap();
    [first, second].iter().for_each(|path| std::fs::write(path, "on time\n").unwrap());
    [1, 3].into_iter().for_each(|day| serve_on(&app, day));
    assert_eq!(statuses(&app), [Completed, Completed]);
}

fn app_with(job: &str, repository: &str) -> (App, std::sync::Arc<crate::jobs::World>) {
    let (app, world) = app_on(repository.parse().unwrap());
    match job {
        "nightly" => (app.job::<nightly>(), world),
        "sweep" => (app.job::<sweep>(), world),
        _ => (app.job::<fragile>(), world),
    }
}

/// Serves 2 January in another process, which dies in the job's step.
fn crash(job: &str, repository: &str) {
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "schedules::a_crashed_run_is_resumed_and_counts_as_its_fire"])
        .envs([("CRASH_JOB", job), ("CRASH_REPOSITORY", repository)])
        .stdout(Stdio::null())
        .status();
    assert_eq!(child.unwrap().code(), Some(137));
}

fn in_folder(folder: &TempDir) -> String {
    folder.path().join("batch.db").display().to_string()
}

fn resumes_after_a_crash(job: &str, repository: &str) {
    let (app, world) = app_with(job, repository);
    serve_on(&app, 1);
    crash(job, repository);
    eventually("the lock to go", || statuses(&app) == [Crashed]);
    serve_on(&app, 2);
    serve_on(&app, 2);
    assert_eq!((world.notes().len(), statuses(&app)), (1, vec![Crashed, Completed]));
}

#[test]
fn a_crashed_run_is_resumed_and_counts_as_its_fire() {
    if let (Ok(job), Ok(repository)) =
        (std::env::var("CRASH_JOB"), std::env::var("CRASH_REPOSITORY"))
    {
        let (app, world) = app_with(&job, &repository);
        world.fatal.store(true, SeqCst);
        serve_on(&app, 2);
        panic!("no step ran");
    }
    for job in ["nightly", "sweep"] {
        resumes_after_a_crash(job, &in_folder(&TempDir::new().unwrap()));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_crashed_run_is_resumed_on_postgres() {
    resumes_after_a_crash("sweep", TestDatabase::create().url());
}

#[test]
fn a_fire_whose_server_died_before_launching_it_still_runs() {
    let repository = Database::in_memory();
    let (app, world) = app_on(repository.clone());
    let app = app.job::<sweep>();
    serve_on(&app, 1);
    serve_on(&app, 2);
    let announce =
        "UPDATE _batch_schedule SET launching = '2027-01-03T12:00:00.000000Z', preceded_by = 1";
    assert_eq!(repository.connect().unwrap().execute(announce, ()).unwrap(), 1);
    serve_on(&app, 3);
    assert_eq!(world.notes().len(), 2);
}

#[test]
fn a_run_that_keeps_crashing_is_left_to_an_operator() {
    let folder = TempDir::new().unwrap();
    let (app, world) = app_with("nightly", &in_folder(&folder));
    serve_on(&app, 1);
    (0..3).for_each(|_| crash("nightly", &in_folder(&folder)));
    serve_on(&app, 3);
    assert_eq!(
        (world.notes(), statuses(&app)),
        (days([3]), vec![Crashed, Crashed, Crashed, Completed])
    );
}

#[test]
fn a_crashed_run_that_may_not_restart_is_not_resumed() {
    let folder = TempDir::new().unwrap();
    let (app, world) = app_with("fragile", &in_folder(&folder));
    serve_on(&app, 1);
    crash("fragile", &in_folder(&folder));
    serve_on(&app, 2);
    app.abandon(1).unwrap();
    serve_on(&app, 2);
    assert_eq!((world.notes(), statuses(&app)), (days([]), vec![Abandoned]));
}
