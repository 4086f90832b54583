//! Steps whose database is not the repository's.

use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
use batch_tests::postgres::TestDatabase;

use crate::support::*;

fn with_table(database: Database) -> Database {
    database.connect().unwrap().execute_batch(TABLE).unwrap();
    database
}

fn rows(database: &Database) -> Vec<u32> {
    database.connect().unwrap().query("SELECT id FROM ids ORDER BY id", ()).unwrap()
}

#[job]
fn import(last: u32) -> JobResult {
    load(last)?;
    Ok(())
}

fn app(world: &World, repository: &Database, target: &Database) -> App {
    App::new()
        .job::<import>()
        .resource(world.clone())
        .repository(repository.clone())
        .database(target.clone())
}

fn dies_just_after_its_first_commit(target: Database) {
    let mut test = Test::new().resource(World::default()).on(with_table(target));
    test.crash::<load>(Point::AfterCommit(1));
    assert_eq!(test.run(import::with(10)).status, Status::Crashed);
    assert_eq!(test.run(import::with(10)).counts.written, 10);
    assert_eq!(rows(test.database()), up_to(10));
}

fn notices_a_lost_repository(target: Database) {
    let (world, target) = (World::default(), with_table(target));
    app(&world, &Database::in_memory(), &target).launch(import::with(3)).unwrap();
    let second = app(&world, &Database::in_memory(), &target);
    assert!(
        second.launch(import::with(3)).unwrap_err().to_string().contains("deleted or replaced")
    );
    assert_eq!(rows(&target), up_to(3));
    second.launch(Launch::from(import::with(3)).new_instance()).unwrap();
    assert_eq!(rows(&target).len(), 6);
}

fn notices_a_swap_and_a_restore(target: Database) {
    let (world, repository, target) = (World::default(), Database::in_memory(), with_table(target));
    let sql = |sql| target.connect().unwrap().execute_batch(sql).unwrap();
    let launch =
        |target| app(&world, &repository, target).launch(import::with(8)).unwrap_err().to_string();
    world.fail("write 3", 1);
    world.fail("write 7", 1);
    launch(&target);
    sql("CREATE TABLE backup AS SELECT * FROM _batch_checkpoint");
    launch(&target);

    let other = with_table(Database::in_memory());
    assert!(launch(&other).contains("is not the database that this step has written to"));
    assert!(launch(&repository).contains("is not the database that this step has written to"));
    sql(
        "DELETE FROM ids WHERE id > 2; DELETE FROM _batch_checkpoint; INSERT INTO _batch_checkpoint SELECT * FROM backup",
    );
    assert!(launch(&target).contains("restored from a backup"));
    app(&world, &repository, &target).launch(Launch::restart(1).accept_changes()).unwrap();
    assert_eq!((rows(&target), rows(&other)), (up_to(8), vec![]));
}

macro_rules! on_both {
    ($($check:ident),*) => {
        mod sqlite {
            $(#[test]
            fn $check() {
                super::$check(super::Database::in_memory());
            })*
        }

        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $check() {
                let server = super::TestDatabase::create();
                super::$check(server.database());
            })*
        }
    };
}

on_both!(dies_just_after_its_first_commit, notices_a_lost_repository, notices_a_swap_and_a_restore);

#[step(database = "warehouse")]
fn stock(transaction: &Transaction) -> batch_core::Result<u64> {
    transaction.execute("INSERT INTO ids VALUES (9)", ())
}

#[job]
fn restock() -> JobResult {
    if let Err(failure) = stock() {
        act("alert")?;
        return Err(failure);
    }
    Ok(())
}

#[test]
fn a_named_database_is_used_and_one_that_cannot_be_opened_fails_its_step() {
    let (world, app) = world_and_app();
    assert!(
        app.launch(restock::with()).unwrap_err().to_string().contains("BATCH_DATABASE_WAREHOUSE")
    );
    let folder = tempfile::tempdir().unwrap();
    app.clone()
        .named_database("warehouse", Database::sqlite(folder.path()))
        .launch(restock::with())
        .unwrap_err();
    assert_eq!(world.log(), ["alert"]);
    let warehouse = with_table(Database::in_memory());
    app.named_database("warehouse", warehouse.clone()).launch(restock::with()).unwrap();
    assert_eq!(rows(&warehouse), [9]);
}
