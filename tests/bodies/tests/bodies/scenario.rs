//! One instance of a generated job, and the same body as plain Rust to compare it with.

use std::collections::{BTreeMap, BTreeSet};

use batch_bodies::world::{World, world};
use batch_bodies::{Parameters, Version};
use batch_core::prelude::*;
use fastrand::Rng;

/// A body, with all that decides its route.
#[derive(Clone)]
pub struct Scenario {
    pub version: &'static Version,
    pub parameters: Parameters,
    pub decision: bool,
    /// The effects that always fail, and from which the body recovers.
    pub broken: BTreeSet<String>,
}

impl Scenario {
    pub fn random(version: &'static Version, random: &mut Rng) -> Self {
        let mut list = || {
            let mut list = ["p", "q", "r"].map(String::from).to_vec();
            random.shuffle(&mut list);
            list.split_off(random.usize(..2))
        };
        let (xs, ys) = (list(), list());
        let parameters = Parameters { a: random.bool(), b: random.bool(), xs, ys };
        let mut scenario = Self { version, parameters, decision: random.bool(), broken: [].into() };
        for _ in 0..3 {
            let Some(effect) = random.choice(scenario.as_plain_rust().1.effects) else { break };
            let broken = scenario.with_broken(&effect);
            if broken.as_plain_rust().0.is_ok() {
                scenario = broken;
            }
        }
        scenario
    }

    pub fn with_broken(&self, effect: &str) -> Self {
        let mut scenario = self.clone();
        scenario.broken.insert(effect.to_owned());
        scenario
    }

    /// Runs it in a world of its own.
    pub fn as_plain_rust(&self) -> (JobResult, World) {
        let earlier = std::mem::take(&mut *world());
        self.set_up();
        let outcome = (self.version.plain)(self.parameters.clone());
        (outcome, std::mem::replace(&mut *world(), earlier))
    }

    pub fn launch(&self) -> Launch<()> {
        self.set_up();
        (self.version.call)(self.parameters.clone()).into()
    }

    fn set_up(&self) {
        let mut world = world();
        (world.broken, world.decision) = (self.broken.clone(), self.decision);
    }
}

impl std::fmt::Display for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { version, parameters, decision, broken } = self;
        let source = version.source.replace("#[param(identifying = false)] ", "");
        write!(f, "{source}{parameters:?}, decision {decision}, broken {broken:?}")
    }
}

/// An app with an empty repository, in an empty world. The steps' database may be another.
pub fn new_app(random: &mut Rng) -> App {
    *world() = World::default();
    let repository = Database::in_memory();
    let database = if random.bool() { repository.clone() } else { Database::in_memory() };
    App::new().repository(repository).database(database)
}

pub fn tally(effects: &[String]) -> BTreeMap<&str, usize> {
    let mut tally = BTreeMap::new();
    effects.iter().for_each(|effect| *tally.entry(&**effect).or_default() += 1);
    tally
}
