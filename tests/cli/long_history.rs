//! A long history makes nothing dearer. Cost is counted in what is read, which no load can blur.

use batch_tests::process::wait_until;
use batch_tests::program::{Pairing, Program};

use crate::{LENIENT_IMPORT, examples};

fn commands() -> [String; 8] {
    [
        &format!("{LENIENT_IMPORT} --new --chunk 1"),
        "run hello",
        "history --limit 3 --json",
        "history hello --limit 1",
        "history import-orders --status failed",
        "history --status crashed",
        "show 1",
        "skips 1",
    ]
    .map(str::to_owned)
}

/// Adds completed imports, each with an instance, a step and a checkpoint of its own.
fn lengthen_history(program: &Program, executions: u32) {
    let time = "'2020-01-01T00:00:00.000000Z'";
    program.execute(&format!(
        "CREATE TEMPORARY TABLE old AS
             WITH RECURSIVE up (n) AS (SELECT 1000001 UNION ALL SELECT n + 1 FROM up WHERE n < 1000000 + {executions})
             SELECT n, '8' || n AS name FROM up;
         INSERT INTO _batch_instance (id, job, identity, number, parameters, status, execution, created_at)
             SELECT name, 'import-orders', name, 1, '{{}}', 'COMPLETED', n, {time} FROM old;
         INSERT INTO _batch_execution (id, instance, job, parameters, status, started_at)
             SELECT n, name, 'import-orders', '{{}}', 'COMPLETED', {time} FROM old;
         INSERT INTO _batch_step_execution (instance, step, execution, site, status, started_at)
             SELECT name, 'load', n, 'load', 'COMPLETED', {time} FROM old;
         INSERT INTO _batch_checkpoint (instance, step, job, identity, database_id, created_at)
             SELECT name, 'load', 'import-orders', name, '', {time} FROM old"
    ));
}

#[test]
#[ignore = "writes hundreds of megabytes"]
#[cfg(target_os = "linux")]
fn a_million_executions_add_a_few_pages_to_each_command() {
    let program = examples(Pairing::OneSqlite);
    // The kernel adds a child's count to that of the shell that waited for it.
    let bytes_read = |command: String| -> u64 {
        let script = r#""$0" "$@" > /dev/null && grep rchar /proc/$$/io"#;
        let mut shell = program.command_under(&["sh", "-c", script], &command);
        let ended = batch_tests::process::Process::start(&mut shell).wait().exits(0);
        ended.stdout.trim_start_matches("rchar:").trim().parse().unwrap()
    };
    let when_short = commands().map(bytes_read);
    lengthen_history(&program, 1_000_000);
    assert_eq!(program.query::<u32>("SELECT count(*) FROM _batch_execution"), [1_000_002]);
    let when_long = commands().map(bytes_read);
    println!("bytes read: {when_short:?} with a short history, {when_long:?} with a long one");
    // A scan of any index would read more than 8 bytes an execution.
    for ((command, short), long) in commands().into_iter().zip(when_short).zip(when_long) {
        assert!(short > 0 && long < short + 8_000_000, "{command}: {short} and {long} bytes");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_command_scans_a_long_history_in_postgres() {
    let program = examples(Pairing::OnePostgres);
    program.run(LENIENT_IMPORT).exits(0);
    lengthen_history(&program, 20_000);
    program.execute("ANALYZE");
    let rows_read = || -> u64 {
        // A session reports its counts when it ends.
        let sessions = "SELECT count(*) FROM pg_stat_activity
                        WHERE datname = current_database() AND backend_type = 'client backend'";
        wait_until("the sessions end", || program.query::<u64>(sessions) == [1]);
        program.query(
            "SELECT ((SELECT sum(seq_tup_read) FROM pg_stat_user_tables)
                   + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes))::bigint",
        )[0]
    };
    for command in commands() {
        let before = rows_read();
        program.run(&command).exits(0);
        let rows = rows_read() - before;
        assert!((1..1000).contains(&rows), "{command}: {rows} rows");
    }
}
