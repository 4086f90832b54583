//! Stages and resources that several suites use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use batch_core::prelude::*;
use batch_core::testing::Test;

/// The world outside the job: it notes what was done to it, and fails as it is told to.
#[derive(Clone, Default)]
pub struct World {
    log: Arc<Mutex<Vec<String>>>,
    failures: Arc<Mutex<HashMap<String, u32>>>,
}

impl World {
    /// The next `times` attempts at the action fail.
    pub fn fail(&self, action: &str, times: u32) {
        self.failures.lock().unwrap().insert(action.into(), times);
    }

    /// Notes the action, whether or not it then fails.
    pub fn attempt(&self, action: impl ToString) -> Result<(), String> {
        self.note(action.to_string());
        self.check(action)
    }

    /// Notes the action only if it succeeds.
    pub fn act(&self, action: impl ToString) -> Result<(), String> {
        self.check(action.to_string()).map(|()| self.note(action))
    }

    pub fn check(&self, action: impl ToString) -> Result<(), String> {
        let action = action.to_string();
        match self.failures.lock().unwrap().get_mut(&action) {
            Some(left @ 1..) => {
                *left -= 1;
                Err(format!("{action} failed"))
            }
            _ => Ok(()),
        }
    }

    pub fn note(&self, action: impl ToString) {
        self.log.lock().unwrap().push(action.to_string());
    }

    pub fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    pub fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    pub fn wait_for(&self, action: &str) {
        let start = Instant::now();
        while !self.log().iter().any(|done| done == action) {
            assert!(start.elapsed() < Duration::from_secs(60), "{action} never came");
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

pub const TABLE: &str = "CREATE TABLE ids (id BIGINT)";

pub fn world_and_test() -> (World, Test) {
    let world = World::default();
    let test = Test::new().resource(world.clone());
    test.execute(TABLE);
    (world, test)
}

pub fn world_and_app() -> (World, App) {
    let (world, database) = (World::default(), Database::in_memory());
    database.connect().unwrap().execute_batch(TABLE).unwrap();
    (world.clone(), App::new().resource(world).repository(database.clone()).database(database))
}

pub fn ids(test: &Test) -> Vec<u32> {
    test.query("SELECT id FROM ids")
}

pub fn up_to(last: u32) -> Vec<u32> {
    (1..=last).collect()
}

/// A CSV file of one column, `id`.
pub fn id_file(test: &Test, ids: impl IntoIterator<Item: ToString>) -> PathBuf {
    let lines: String = ids.into_iter().map(|id| id.to_string() + "\n").collect();
    test.file("ids.csv", format!("id\n{lines}"))
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Id {
    pub id: u32,
}

#[reader]
pub fn numbers(last: u32) -> impl Iterator<Item = u32> {
    1..=last
}

/// Inserts each id, and only then asks the world whether `write N` fails.
#[writer]
pub fn store(
    ids: &[u32],
    transaction: &Transaction,
    #[resource] world: &World,
) -> Result<(), String> {
    for id in ids {
        transaction
            .execute("INSERT INTO ids VALUES ($1)", id)
            .map_err(|error| error.to_string())?;
    }
    ids.iter().try_for_each(|id| world.check(format!("write {id}")))
}

#[step(chunk = 2)]
pub fn load(last: u32) -> impl ChunkStep {
    read(numbers::with(last)).write(store::with())
}

#[step]
pub fn act(action: &str, #[resource] world: &World) -> Result<(), String> {
    world.act(action)
}

pub const ALWAYS: u32 = u32::MAX;
