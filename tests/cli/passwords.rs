//! A database's password reaches no output, log or table.

use batch_core::database::{Database, Dialect};
use batch_tests::for_pairings;
use batch_tests::process::Ended;
use batch_tests::program::Pairing;

use crate::{IMPORT, LENIENT_IMPORT, bare, examples};

for_pairings!([SqliteAndPostgres, TwoPostgres]: a_password_is_neither_shown_nor_stored);

#[track_caller]
fn assert_hides(ended: &Ended, password: &str) {
    assert!(!ended.stdout.contains(password) && !ended.stderr.contains(password), "{ended:?}");
}

fn a_password_is_neither_shown_nor_stored(pairing: Pairing) {
    let program = examples(pairing);
    let url = program.database.clone().unwrap();
    let password = url.rsplit_once('@').unwrap().0.rsplit_once(':').unwrap().1;
    // A wrong password is often the right one with a slip.
    let wrong = url.replace(password, &format!("{password}x"));
    for (command, status) in [
        (&*format!("{IMPORT} --database {wrong}"), 1),
        (&format!("{IMPORT} --database {url}_missing --log-format json"), 1),
        (&format!("{IMPORT} --repository {wrong}"), 1),
        (&format!("{IMPORT} --database {url}?colour=red"), 2),
        (IMPORT, 1),
        (&format!("{LENIENT_IMPORT} --repository other.db"), 1),
        (LENIENT_IMPORT, 0),
        ("--help", 0),
        ("history --json", 0),
        ("show 1", 0),
        ("show 99", 1),
    ] {
        assert_hides(&program.run(command).exits(status), password);
    }
    let other = Database::sqlite(program.path("other.db"));
    for database in [program.repository(), program.target(), other] {
        let stored = everything_in(&database);
        assert!(stored.contains("import-orders") && !stored.contains(password), "{database}");
    }
}

fn everything_in(database: &Database) -> String {
    if database.dialect() == Dialect::Sqlite {
        return String::from_utf8_lossy(&std::fs::read(database.to_string()).unwrap()).into_owned();
    }
    let sql = "SELECT schema_to_xml('public', true, false, '')::text";
    database.connect().unwrap().query_one(sql, ()).unwrap()
}

#[test]
fn a_slip_on_the_command_line_does_not_show_the_password() {
    let program = bare(Pairing::OneSqlite);
    let url = "postgres://batch:opensesame@127.0.0.1/jobs";
    for command in [
        format!("run hello {url}"),
        format!("{url} run hello"),
        format!("run hello --databse={url}"),
        format!("show {url}"),
        format!("history {url}"),
        format!("history --repository jdbc:{url}"),
        format!("history --repository {}", url.replace("//", "/")),
    ] {
        assert_hides(&program.run(&command).exits(2), "opensesame");
    }
}
