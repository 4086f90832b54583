//! `football`, on the sample files of Spring Batch.

use batch_tests::public_data;
use sha2::{Digest, Sha256};

use crate::on_both_databases;
use crate::user::User;

fn run(user: &User, players: &str, games: &str, options: &str, status: i32) {
    for (from, to) in [(players, "players.csv"), (games, "games.csv")] {
        let content = std::fs::read(public_data("football").join(from)).unwrap();
        std::fs::write(user.path(to), content).unwrap();
    }
    user.batch(&format!("run football --players players.csv --games games.csv {options}"), status);
}

/// As CSV, by id and year. Sorted here, because a database's order of text depends on its locale.
fn summary(user: &User) -> String {
    type Row = (String, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64);
    let mut rows: Vec<Row> = user.query("SELECT * FROM player_summary");
    rows.sort();
    let line = |(id, year, a, b, c, d, e, f, g, h, i, j): Row| {
        let numbers = [year, a, b, c, d, e, f, g, h, i, j].map(|number| number.to_string());
        format!("{id},{}\n", numbers.join(","))
    };
    rows.into_iter().map(line).collect()
}

on_both_databases!(the_full_files_give_the_known_summary, #[ignore = "needs the public data"]);
fn the_full_files_give_the_known_summary(user: &User) {
    run(user, "player.csv", "games.csv", "", 0);
    let tables = ["players", "games", "player_summary"];
    assert_eq!(tables.map(|table| user.count(table)), [4_320, 56_377, 5_931]);
    let hash: String =
        Sha256::digest(summary(user)).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hash, "4ca99737955ea98ba7e07baa2ca4b8ee4945cfaa6420e3dc6f3287f4cf6d8471");
}

on_both_databases!(the_small_files_give_one_row, #[ignore = "needs the public data"]);
fn the_small_files_give_one_row(user: &User) {
    run(user, "player-small1.csv", "games-small.csv", "", 0);
    assert_eq!(summary(user), "AbduKa00,1996,0,0,0,0,0,99,329,0,34,4\n");
}

on_both_databases!(five_bad_players_are_skipped, #[ignore = "needs the public data"]);
fn five_bad_players_are_skipped(user: &User) {
    run(user, "player-containsBadRecords.csv", "games-small.csv", "--max-skips 4", 1);
    run(user, "player-containsBadRecords.csv", "games-small.csv", "--max-skips 5", 0);
    assert_eq!(user.count("players"), 15);
    assert_eq!(
        user.list::<String>("skips 2", "place"),
        [7, 9, 11, 15, 17]
            .map(|line| format!("{}, line {line}", user.path("players.csv").display()))
    );
}
