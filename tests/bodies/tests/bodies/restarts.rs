//! After a failure and a change, no effect happens twice and none is left out.

use std::collections::{BTreeMap, BTreeSet};

use batch_bodies::world::world;
use batch_bodies::{BODIES, Edit, Version};
use batch_core::prelude::*;
use batch_core::{Action, Error, ErrorKind};
use fastrand::Rng;

use crate::scenario::{Scenario, new_app, tally};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Nothing,
    Reorder,
    Grow,
    Shrink,
    Flip,
    Edit(Edit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    /// The route has no effect at which to break off.
    NotTried,
    /// With the same command.
    Resumed,
    /// Refused, and completed with `--accept-changes`.
    Accepted,
    /// Refused even so, and completed with `--carry-over`.
    CarriedOver,
    Refused,
    /// The change has led the job to an effect that is broken.
    Failed,
}

type Endings = BTreeMap<Change, BTreeMap<Ending, u32>>;

fn count(endings: &Endings, ending: Ending) -> u32 {
    endings.values().filter_map(|it| it.get(&ending)).sum()
}

#[test]
fn a_restart_repeats_nothing_and_leaves_nothing_out_unless_it_is_refused() {
    let endings = try_each_change(crate::tries(3), false);
    let count = |ending| count(&endings, ending);
    assert!(count(Ending::Accepted) > 0 && count(Ending::CarriedOver) > 0);
    assert!((count(Ending::Refused) + count(Ending::NotTried)) * 5 < count(Ending::Resumed));
}

#[test]
fn nor_does_one_that_has_lost_the_repository() {
    let endings = try_each_change(crate::tries(2), true);
    assert!(count(&endings, Ending::Refused) < count(&endings, Ending::Accepted));
}

fn try_each_change(attempts: u64, loses_repository: bool) -> Endings {
    let _turn = crate::take_turn();
    let mut endings = Endings::new();
    for (number, versions) in BODIES.iter().enumerate() {
        let changes =
            [Change::Nothing, Change::Reorder, Change::Grow, Change::Shrink, Change::Flip];
        let changes = changes.map(|change| (change, &versions[0])).into_iter();
        let edits = versions.iter().filter_map(|it| Some((Change::Edit(it.edit?), it)));
        for (kind, (change, version)) in changes.chain(edits).enumerate() {
            for attempt in 0..attempts {
                let seed = attempt << 32 | (number << 8 | kind) as u64;
                let mut trial = Trial::new(&versions[0], seed, loses_repository);
                let ending = trial.restart(change, version);
                *endings.entry(change).or_default().entry(ending).or_default() += 1;
            }
        }
    }
    endings.iter().for_each(|(change, endings)| println!("{change:?}: {endings:?}"));
    endings
}

struct Trial {
    random: Rng,
    app: App,
    scenario: Scenario,
    /// The repository is lost after the change, at the restart's stop if it has one.
    loses_repository: bool,
    /// All that has happened, for the message of a failed assertion.
    story: String,
}

impl Trial {
    fn new(version: &'static Version, seed: u64, loses_repository: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let (app, scenario) = (new_app(&mut random), Scenario::random(version, &mut random));
        let app = if loses_repository { app.database(Database::in_memory()) } else { app };
        let story = format!("seed {seed}\n{scenario}\n");
        Self { story, random, app, scenario, loses_repository }
    }

    fn restart(&mut self, change: Change, version: &'static Version) -> Ending {
        let Some(effect) = self.random.choice(self.scenario.as_plain_rust().1.effects) else {
            return Ending::NotTried;
        };
        self.break_off_at(&effect);
        let before = world().effects.clone();
        self.change(change, version);
        let (outcome, plain) = self.scenario.as_plain_rust();
        // What the restart has decided must hold for the one after it too.
        let to_come = plain.effects.iter().filter(|effect| !before.contains(effect));
        let stop = self.random.choice(to_come.collect::<Vec<_>>()).filter(|_| self.random.bool());
        world().stop = stop.cloned();
        if stop.is_none() {
            self.lose_repository();
        }

        let ending = self.see_through(change);
        let is_ordinary = match change {
            _ if self.loses_repository => false,
            Change::Nothing | Change::Edit(Edit::Add) => true,
            Change::Reorder => !version.depends_on_order,
            // A new round's call of `ticket` equals any that is further on, and may stand in for it.
            Change::Grow => {
                !version.depends_on_order && version.source.matches("ticket()").count() < 2
            }
            _ => false,
        };
        let (done, story) = (std::mem::take(&mut *world()), &self.story);
        assert!(!is_ordinary || ending == Ending::Resumed || outcome.is_err(), "{story}");
        assert!(change != Change::Nothing || ending != Ending::Refused, "{story}");
        assert!(ending != Ending::Failed || outcome.is_err(), "{story}");

        let (effects, expected) = (tally(&done.effects), tally(&plain.effects));
        for (effect, times) in &effects {
            assert_eq!(*times, 1, "<{effect}> was repeated\n{story}");
            let is_meant = expected.contains_key(effect) || before.iter().any(|it| it == effect);
            assert!(is_meant, "<{effect}> is on neither route\n{story}");
        }
        if !matches!(ending, Ending::Refused | Ending::Failed) {
            let missing = expected.keys().find(|effect| !effects.contains_key(*effect));
            assert_eq!(missing, None, "an effect was left out\n{story}");
        }
        let kept = &done.tickets_kept;
        let calls: BTreeSet<_> = kept.iter().map(|(call, _)| call).collect();
        let answers: BTreeSet<_> = kept.iter().map(|(_, answer)| answer).collect();
        assert_eq!((calls.len(), answers.len()), (kept.len(), kept.len()), "{kept:?}\n{story}");
        ending
    }

    fn lose_repository(&mut self) {
        if self.loses_repository {
            self.app = self.app.clone().repository(Database::in_memory());
            self.story += "the repository is lost\n";
        }
    }

    /// With a failure, unless the body would recover from that.
    fn break_off_at(&mut self, effect: &str) {
        let failing = self.scenario.with_broken(effect);
        let (outcome, _) = failing.as_plain_rust();
        let fails = outcome.is_err_and(|failure| failure.message.contains(&format!("<{effect}>")));
        let launch = if fails && self.random.u8(..4) > 0 {
            failing.launch()
        } else {
            world().stop = Some(effect.to_owned());
            self.scenario.launch()
        };
        assert!(self.launch(launch).is_err(), "{}", self.story);
        world().stop = None;
    }

    fn change(&mut self, change: Change, version: &'static Version) {
        let Self { scenario, random, .. } = self;
        scenario.version = version;
        for list in [&mut scenario.parameters.xs, &mut scenario.parameters.ys] {
            match change {
                Change::Reorder => list.rotate_left(1),
                Change::Grow => list.insert(random.usize(..=list.len()), "s".to_owned()),
                Change::Shrink => drop(list.remove(random.usize(..list.len()))),
                _ => {}
            }
        }
        if change == Change::Flip {
            let flips = random.u8(1..8);
            scenario.parameters.a ^= flips & 1 != 0;
            scenario.parameters.b ^= flips & 2 != 0;
            scenario.decision ^= flips & 4 != 0;
        }
        self.story += &format!("after {change:?}:\n{scenario}\n");
    }

    /// Acts as an operator who first gives the same command, and then `--accept-changes` without
    /// reading the refusal. Only one who has renamed a step knows that a suggested `--carry-over` is right.
    fn see_through(&mut self, change: Change) -> Ending {
        let (mut ending, mut carried) = (Ending::Resumed, Vec::<(String, String)>::new());
        // The first `--accept-changes` with a new repository accepts only the loss of the old one.
        let mut is_repeated = false;
        loop {
            let mut launch = self.scenario.launch();
            if ending != Ending::Resumed {
                launch = launch.accept_changes();
            }
            launch = carried.iter().fold(launch, |launch, (old, new)| launch.carry_over(old, new));
            let Err(error) = self.launch(launch) else { return ending };
            match (error.kind(), ending) {
                (ErrorKind::Stopped, _) => {
                    world().stop = None;
                    self.lose_repository();
                }
                (ErrorKind::Changed, Ending::Resumed) => ending = Ending::Accepted,
                (ErrorKind::Changed, _) => match suggestion(&error) {
                    Some(next)
                        if change == Change::Edit(Edit::Rename) && !carried.contains(&next) =>
                    {
                        carried.push(next);
                        ending = Ending::CarriedOver;
                    }
                    _ if self.loses_repository && !is_repeated => is_repeated = true,
                    _ => return Ending::Refused,
                },
                _ => return Ending::Failed,
            }
        }
    }

    fn launch(&mut self, launch: Launch<()>) -> Result<(), Error> {
        let outcome = self.app.launch(launch).map(drop);
        self.story += &format!("{outcome:?}\n    effects so far: {:?}\n", world().effects);
        outcome
    }
}

fn suggestion(error: &Error) -> Option<(String, String)> {
    let mut ways = error.advice().iter().map(|advice| &advice.actions).rev();
    let leaves = |action: &Action| matches!(action, Action::LeaveBehind { .. });
    let actions = ways.find(|it| it.first() == Some(&Action::Restart) && !it.iter().any(leaves))?;
    let (old, new) = actions.iter().rev().find_map(|action| match action {
        Action::CarryOver { old, new } => Some((old, new)),
        _ => None,
    })?;
    (!new.starts_with("NEW")).then(|| (old.to_owned(), new.to_owned()))
}
