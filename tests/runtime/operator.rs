//! An instance that has failed, and an operator who does what its refusals advise.

use batch_core::item::Stored;
use batch_core::prelude::*;
use batch_core::{Call, ErrorKind};

use crate::support::World;

#[reader]
pub fn four_rows(name: &str) -> Vec<String> {
    (1..=4).map(|number| format!("{name}{number}")).collect()
}

#[writer]
pub fn insert(
    rows: &[String],
    transaction: &Transaction,
    #[resource] world: &World,
) -> Result<(), String> {
    rows.iter().try_for_each(|row| {
        transaction.execute("INSERT INTO rows VALUES ($1)", row).map_err(|it| it.to_string())?;
        world.check(row)
    })
}

/// Writes the rows `a1` to `a4`, in two commits.
#[step(chunk = 2)]
pub fn fill(name: &str) -> impl ChunkStep {
    read(four_rows::with(name)).write(insert::with())
}

pub fn names(list: &str) -> Vec<String> {
    list.split(' ').map(String::from).collect()
}

/// The rows that `fill` writes for these names.
pub fn filled(list: &str) -> Vec<String> {
    let mut rows: Vec<_> = names(list).iter().flat_map(|name| four_rows(name)).collect();
    rows.sort();
    rows
}

pub struct Night {
    pub world: World,
    pub app: App,
    pub repository: Database,
    pub database: Database,
}

impl Night {
    pub fn new() -> Self {
        let (world, repository, database) =
            (World::default(), Database::in_memory(), Database::in_memory());
        database.connect().unwrap().execute_batch("CREATE TABLE rows (name TEXT)").unwrap();
        let app = App::new().resource(world.clone()).repository(repository.clone());
        Self { world, app: app.database(database.clone()), repository, database }
    }

    pub fn failing_at<T: Stored>(action: &str, call: Call<T>) -> Self {
        let night = Self::new();
        night.fail_at(action, call);
        night
    }

    #[track_caller]
    pub fn fail_at<T: Stored>(&self, action: &str, launch: impl Into<Launch<T>>) {
        self.world.fail(action, 1);
        let Err(error) = self.app.launch(launch) else { panic!("it did not come to {action}") };
        assert!(error.to_string().contains(&format!("{action} failed")), "{error}");
    }

    /// Leaves the repository with no more than release 0.1.0 stored in it.
    pub fn into_released(self) -> Self {
        let sql = "DELETE FROM _batch_outline; DELETE FROM _batch_numbered_round;
                   UPDATE _batch_step_execution SET arguments = NULL";
        self.repository.connect().unwrap().execute_batch(sql).unwrap();
        self
    }

    /// Keeps only the steps' own database.
    pub fn without_repository(self) -> Self {
        let repository = Database::in_memory();
        Self { app: self.app.repository(repository.clone()), repository, ..self }
    }

    pub fn rows(&self) -> Vec<String> {
        self.database.connect().unwrap().query("SELECT name FROM rows ORDER BY name", ()).unwrap()
    }

    /// The message of a launch that must be refused, and must do nothing.
    #[track_caller]
    pub fn refusal<T: Stored>(&self, launch: impl Into<Launch<T>>) -> String {
        let before = (self.rows(), self.world.log());
        let Err(error) = self.app.launch(launch) else { panic!("it was not refused") };
        assert_eq!(error.kind(), ErrorKind::Changed, "{error}");
        assert_eq!((self.rows(), self.world.log()), before, "{error}");
        error.to_string()
    }

    /// Launches the call with the options of the last advice in the message that has `option`.
    #[track_caller]
    pub fn follow<T: Stored>(
        &self,
        call: Call<T>,
        message: &str,
        option: &str,
    ) -> batch_core::Result<T> {
        let is_meant = |text: &&str| text.starts_with("Launch::restart(") && text.contains(option);
        let Some(code) = message.rsplit('`').find(is_meant) else { panic!("{message}") };
        let mut launch = Launch::from(call);
        for method in code.split(").").skip(1) {
            launch = match method.split('"').collect::<Vec<_>>()[..] {
                ["accept_changes(" | "accept_changes()"] => launch.accept_changes(),
                ["carry_over(", old, _, new, _] => launch.carry_over(old, new),
                ["leave_behind(", step, _] => launch.leave_behind(step),
                ["rerun(", step, _] => launch.rerun(step),
                _ => panic!("{code}"),
            };
        }
        self.app.launch(launch).map(|finished| finished.result)
    }
}
