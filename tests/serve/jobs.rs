//! Jobs that a test can watch, hold up and break.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

pub const MARKUP: &str = "<img src=x onerror=alert(1)><script>document.title='taken'</script>";

#[derive(Default)]
pub struct World {
    /// What `note` was called with, in order.
    pub notes: Mutex<Vec<String>>,
    /// `note` fails for this.
    pub bad_note: Mutex<String>,
    /// While set, `note` waits and `check` crawls.
    pub held: AtomicBool,
    /// `note` ends the process.
    pub fatal: AtomicBool,
    pub hiccups: AtomicU64,
}

impl World {
    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().unwrap().clone()
    }

    pub fn hold(&self, held: bool) {
        self.held.store(held, SeqCst);
    }
}

#[step]
fn note(text: String, #[resource] world: &Arc<World>) -> Result<(), String> {
    world.notes.lock().unwrap().push(text.clone());
    if world.fatal.load(SeqCst) {
        std::process::exit(137);
    }
    while world.held.load(SeqCst) {
        std::thread::sleep(Duration::from_millis(5));
    }
    if *world.bad_note.lock().unwrap() == text {
        Err(format!("cannot close {text}"))
    } else {
        Ok(())
    }
}

/// Closes the books for one day.
#[job(schedule = "0 30 2 * * *", zone = "Europe/Berlin")]
pub fn nightly(#[param(from_fire = Fire::date)] day: Date) -> JobResult {
    note(day.to_string())?;
    Ok(())
}

/// Pulls the exchange rates.
#[job]
pub fn labelled(label: String) -> JobResult {
    note(label)?;
    Ok(())
}

/// Deletes expired sessions.
#[job(schedule = "0 * * * *")]
pub fn sweep() -> JobResult {
    note("sweep".into())?;
    Ok(())
}

#[job(restartable = false, schedule = "0 30 2 * * *", catch_up = "latest")]
pub fn fragile(#[param(from_fire = |fire| fire.date().to_string())] day: String) -> JobResult {
    note(day)?;
    Ok(())
}

#[step]
fn linger(context: &Context<'_>, #[resource] world: &Arc<World>) {
    world.notes.lock().unwrap().push("started".into());
    while world.held.load(SeqCst) && context.check_stop().is_ok() {
        std::thread::sleep(Duration::from_millis(5));
    }
    world.notes.lock().unwrap().push("asked to stop".into());
    while world.held.load(SeqCst) {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Takes its time to stop.
#[job]
pub fn stubborn() -> JobResult {
    linger()?;
    note("done".into())?;
    Ok(())
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Payment {
    id: u64,
    payer: String,
    cents: i64,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the payment from {0} is negative")]
    Negative(String),
    #[error("the bank is busy")]
    Busy,
}

#[processor]
fn check(payment: &Payment, #[resource] world: &Arc<World>) -> Result<Option<u64>, Refusal> {
    if world.held.load(SeqCst) && payment.id > 100 {
        std::thread::sleep(Duration::from_millis(20));
    }
    if world.hiccups.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok() {
        return Err(Refusal::Busy);
    }
    match payment.cents {
        ..0 => Err(Refusal::Negative(payment.payer.clone())),
        0 => Ok(None),
        _ => Ok(Some(payment.id)),
    }
}

#[writer]
fn book(ids: &[u64], transaction: &Transaction) -> batch_core::Result<()> {
    ids.iter()
        .try_for_each(|id| transaction.execute("INSERT INTO booked VALUES ($1)", id).map(drop))
}

#[step]
fn prepare(transaction: &Transaction) -> batch_core::Result<()> {
    transaction.execute_batch("CREATE TABLE IF NOT EXISTS booked (id BIGINT)")
}

#[step(chunk = 20)]
fn load(file: &Path, #[tunable] max_skips: u64) -> impl ChunkStep {
    read(Csv::<Payment>::from(file))
        .process(check::with())
        .retry(3, when!(Refusal::Busy))
        .skip(max_skips, when!(Refusal::Negative(_)))
        .write(book::with())
}

#[step]
fn send_report(skipped: u64, #[resource] world: &Arc<World>) {
    world.notes.lock().unwrap().push(format!("{skipped} skipped"));
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Report {
    Never,
    IfSkipped,
}

/// Books the payments in a bank's file, and reports those that it refused.
#[job]
pub fn payments(
    /// The bank's CSV file.
    file: PathBuf,
    /// How many payments may be set aside.
    #[param(identifying = false, default = 1000)]
    max_skips: u64,
    /// When to tell the accounts department.
    #[param(identifying = false, default = Report::IfSkipped)]
    report: Report,
) -> JobResult {
    prepare()?;
    let loaded = load(&file, max_skips)?;
    if loaded.skipped > 0 && report == Report::IfSkipped {
        send_report(loaded.skipped)?;
    }
    note("booked".into())?;
    Ok(())
}

/// Sends each region its statements.
#[job]
pub fn statements(
    /// The regions to cover.
    regions: Vec<String>,
    /// Check the ledger first.
    #[param(default = true)]
    audit: bool,
) -> JobResult {
    if audit {
        split((prepare(), send_report(0)))?;
    }
    for region in &regions[..1] {
        labelled(format!("head office of {region}"))?;
    }
    match partition(regions, |region| note(region.clone())) {
        Ok(_) => Ok(()),
        Err(failure) => {
            send_report(1)?;
            Err(failure)
        }
    }
}

/// A file in which every tenth payment is negative, from a payer whose name is markup, and the first is zero.
pub fn payments_file(folder: &Path, count: u64) -> PathBuf {
    let line = |id: u64| match id % 10 {
        0 => format!("{id},{MARKUP},-5\n"),
        _ => format!("{id},Ada,{}\n", id - 1),
    };
    let path = folder.join("payments.csv");
    std::fs::write(&path, format!("id,payer,cents\n{}", (1..=count).map(line).collect::<String>()))
        .unwrap();
    path
}
