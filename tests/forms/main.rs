//! Every form of reader, processor, writer and tasklet fails midway and resumes.

mod asynchronous;
mod bodies;
mod names;
mod parameters;
mod placeholders;
mod processors;
mod readers;
mod routes;
mod tasklets;
mod writers;

use std::sync::{Arc, Mutex};

use batch_core::prelude::*;
use batch_core::testing::Test;
use batch_core::{Call, Result};

/// A resource that fails once at each of some numbers, and remembers the calls that passed.
#[derive(Clone, Default)]
struct Service(Arc<Mutex<Calls>>);

#[derive(Default)]
struct Calls {
    faults: Vec<u32>,
    passed: Vec<u32>,
}

#[derive(Debug, thiserror::Error)]
#[error("the service failed at {0}")]
struct Down(u32);

impl Service {
    fn call(&self, number: u32) -> Result<u32, Down> {
        let mut calls = self.0.lock().unwrap();
        if let Some(index) = calls.faults.iter().position(|&fault| fault == number) {
            return Err(Down(calls.faults.remove(index)));
        }
        calls.passed.push(number);
        Ok(number)
    }

    fn passed(&self) -> Vec<u32> {
        self.0.lock().unwrap().passed.clone()
    }
}

/// A test with an empty table `out`, and a service that fails once at each of `faults`.
fn failing_at(faults: &[u32]) -> (Test, Service) {
    let service = Service(Arc::new(Calls { faults: faults.to_vec(), passed: Vec::new() }.into()));
    let test = Test::new().resource(service.clone());
    test.execute("CREATE TABLE out (n INTEGER)");
    (test, service)
}

fn stored(test: &Test) -> Vec<u32> {
    test.query("SELECT n FROM out ORDER BY rowid")
}

/// Runs a step whose service fails once at 7, twice, and checks the table after each run.
#[track_caller]
fn resumes(step: Call<Counts>, midway: &[u32], whole: impl IntoIterator<Item = u32>) -> Service {
    let (mut test, service) = failing_at(&[7]);
    let error = test.run(step.clone()).failed();
    assert!(error.contains("the service failed at 7"), "{error}");
    assert_eq!(stored(&test), midway);
    let counts = test.run(step).completed();
    let whole = Vec::from_iter(whole);
    assert_eq!((stored(&test), counts.written), (whole.clone(), whole.len() as u64));
    service
}

#[reader]
fn one_to_ten() -> impl Iterator<Item = u32> {
    1..=10
}

#[processor]
fn call_service(number: u32, #[resource] service: &Service) -> Result<u32, Down> {
    service.call(number)
}

#[writer]
fn store(number: &u32, transaction: &Transaction) -> Result<()> {
    transaction.execute("INSERT INTO out VALUES ($1)", number).map(drop)
}
