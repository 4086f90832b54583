//! PostgreSQL's search path changes between runs, between roles, or in a step.

use batch_tests::for_pairings;

use crate::*;

for_pairings!([SqliteAndPostgres, OnePostgres]:
    a_restart_under_another_search_path_is_refused,
    a_search_path_that_changes_during_a_run_is_refused,
    a_wrong_search_path_can_be_put_right,
    a_script_may_set_the_search_path,
    a_job_may_create_the_schema_of_its_role,
);
for_pairings!([OnePostgres]:
    a_role_with_a_schema_of_its_own_sees_a_running_job,
    a_role_that_may_only_change_rows_resumes_what_another_began,
);

fn under(program: &Program, path: &str, command: &str) -> Process {
    Process::start(program.command(command).env("PGOPTIONS", format!("-c search_path={path}")))
}

fn script(program: &Program, sql: &str) {
    Process::start(program.command("run script --sql").arg(sql)).wait().exits(0);
}

/// With the `_batch_` tables in `public`.
fn with_two_schemas(pairing: Pairing) -> Program {
    let program = fixture(pairing);
    script(
        &program,
        "CREATE SCHEMA a CREATE TABLE ids (id BIGINT); CREATE SCHEMA b CREATE TABLE ids (id BIGINT)",
    );
    program
}

fn rows_in(program: &Program) -> (u32, u32) {
    program.query("SELECT (SELECT count(*) FROM a.ids), (SELECT count(*) FROM b.ids)")[0]
}

fn a_restart_under_another_search_path_is_refused(pairing: Pairing) {
    let program = with_two_schemas(pairing);
    program.write("write-5.fail", "");
    under(&program, "a,public", TABLE).wait().exits(1);
    program.remove("write-5.fail");
    for _ in 0..2 {
        under(&program, "b,public", TABLE).wait().exits(1).logs("`a, public`").logs("`b, public`");
    }
    assert_eq!(rows_in(&program), (3, 0));
    under(&program, "\"a\",public", TABLE).wait().exits(0);
    assert_eq!(rows_in(&program), (10, 0));
}

fn a_search_path_that_changes_during_a_run_is_refused(pairing: Pairing) {
    let program = with_two_schemas(pairing);
    let name: String = program.query("SELECT current_database()").remove(0);
    let set = |path| program.execute(&format!("ALTER DATABASE {name} SET search_path = {path}"));
    set("a, public");
    let job = held_at(&program, "process-3", "run parts");
    set("b, public");
    release(&program, "process-3");
    job.wait().exits(1).logs("`restart 2 --accept-changes`");
    assert_eq!(rows_in(&program), (4, 0));
    program.run("restart 2 --accept-changes").exits(0);
    assert_eq!(rows_in(&program), (4, 8));
}

fn a_wrong_search_path_can_be_put_right(pairing: Pairing) {
    let program = with_two_schemas(pairing);
    program.execute("CREATE TABLE b.source AS SELECT 7 AS id");
    under(&program, "a,public", "run copy").wait().exits(1).logs("source");
    under(&program, "b,public", "run copy").wait().exits(0);
    assert_eq!(rows_in(&program), (0, 1));
}

fn a_script_may_set_the_search_path(pairing: Pairing) {
    let program = with_two_schemas(pairing);
    script(
        &program,
        "SELECT pg_catalog.set_config('search_path', '', false); INSERT INTO a.ids VALUES (1)",
    );
    script(&program, "SET search_path = b; INSERT INTO ids VALUES (1), (2)");
    assert_eq!(rows_in(&program), (1, 2));
}

fn a_job_may_create_the_schema_of_its_role(pairing: Pairing) {
    let program = fixture(pairing);
    let (first, second) = ("CREATE SCHEMA AUTHORIZATION CURRENT_USER", "CREATE TABLE t (id INT)");
    let mut command = program.command("run scripts");
    Process::start(command.args(["--first", first, "--second", second])).wait().exits(0);
}

fn a_role_that_may_only_change_rows_resumes_what_another_began(pairing: Pairing) {
    let program = fixture(pairing);
    program.write("write-5.fail", "");
    program.run(TABLE).exits(1);
    program.remove("write-5.fail");
    let role = format!("service_{:08x}", fastrand::u32(..));
    program.execute(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'secret'; ALTER TABLE ids SET UNLOGGED;
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}"
    ));
    let (_, server) = program.on_postgres[0].url().rsplit_once('@').unwrap();
    let as_role = format!("{TABLE} --repository postgres://{role}:secret@{server}");
    program.execute(&format!("CREATE SCHEMA AUTHORIZATION {role}"));
    program.run(&as_role).exits(1).logs("search path");
    program.execute(&format!("DROP SCHEMA {role}"));
    program.run(&as_role).exits(0);
    assert_filled(&program, TABLE);
    program.execute(&format!("DROP OWNED BY {role}; DROP ROLE {role}"));
}

fn a_role_with_a_schema_of_its_own_sees_a_running_job(pairing: Pairing) {
    let program = fixture(pairing);
    let owner = held_at(&program, "process-5", TABLE);
    let role = format!("operator_{:08x}", fastrand::u32(..));
    program.execute(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'secret'; CREATE SCHEMA AUTHORIZATION {role};
         GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}"
    ));
    let (_, server) = program.on_postgres[0].url().rsplit_once('@').unwrap();
    let as_role = format!("--repository postgres://{role}:secret@{server}");
    assert_eq!(program.json(&format!("show 1 {as_role}"))["status"], "RUNNING");
    program.run(&format!("{TABLE} {as_role}")).exits(5);
    program.run(&format!("abandon 1 {as_role}")).exits(5);
    let mut owner = owner;
    program.run(&format!("stop 1 {as_role}")).exits(0);
    owner.wait_for_log("is stopping");
    release(&program, "process-5");
    owner.wait().exits(3);
    program.execute(&format!("DROP OWNED BY {role}; DROP ROLE {role}"));
}
