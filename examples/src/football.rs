//! Loads two files side by side, then sums one by the other.

use std::num::NonZeroUsize;

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Player {
    id: String,
    last_name: String,
    first_name: String,
    position: String,
    birth_year: i32,
    debut_year: i32,
}

#[derive(Serialize, Deserialize)]
struct Game {
    player_id: String,
    year: i32,
    team: String,
    week: i32,
    opponent: String,
    completes: i32,
    attempts: i32,
    passing_yards: i32,
    passing_td: i32,
    interceptions: i32,
    rushes: i32,
    rush_yards: i32,
    receptions: Option<i32>,
    reception_yards: i32,
    total_td: i32,
}

#[step]
fn create_tables(transaction: &Transaction) -> batch_core::Result<()> {
    const NUMBERS: &str =
        "completes INTEGER, attempts INTEGER, passing_yards INTEGER, passing_td INTEGER,
        interceptions INTEGER, rushes INTEGER, rush_yards INTEGER, receptions INTEGER,
        reception_yards INTEGER, total_td INTEGER";
    transaction.execute_batch(&format!(
        "CREATE TABLE IF NOT EXISTS players (id TEXT PRIMARY KEY, last_name TEXT, first_name TEXT,
             position TEXT, birth_year INTEGER, debut_year INTEGER);
         CREATE TABLE IF NOT EXISTS games (player_id TEXT, year INTEGER, team TEXT, week INTEGER,
             opponent TEXT, {NUMBERS});
         CREATE TABLE IF NOT EXISTS player_summary (id TEXT, year INTEGER, {NUMBERS}, PRIMARY KEY (id, year))"
    ))
}

#[step(chunk = chunk.get())]
fn load_players(
    file: &Path,
    #[tunable] max_skips: u64,
    #[tunable] chunk: NonZeroUsize,
) -> impl ChunkStep {
    read(Csv::<Player>::from(file).no_header())
        .skip(max_skips, when!(_))
        .write(Table::new("players"))
        .skip(max_skips, when!(_))
}

#[processor(pure)]
fn count_missing_receptions_as_none(game: Game) -> Game {
    Game { receptions: game.receptions.or(Some(0)), ..game }
}

#[step(chunk = chunk.get())]
fn load_games(
    file: &Path,
    #[tunable] max_skips: u64,
    #[tunable] chunk: NonZeroUsize,
) -> impl ChunkStep {
    read(Csv::<Game>::from(file).no_header())
        .skip(max_skips, when!(_))
        .process(count_missing_receptions_as_none::with())
        .write(Table::new("games"))
        .skip(max_skips, when!(_))
}

/// Makes the summary anew, and returns its number of rows.
#[step]
fn summarize(transaction: &Transaction) -> batch_core::Result<u64> {
    transaction.execute("DELETE FROM player_summary", ())?;
    transaction.execute(
        "INSERT INTO player_summary
         SELECT id, year, sum(completes), sum(attempts), sum(passing_yards), sum(passing_td),
                sum(interceptions), sum(rushes), sum(rush_yards), sum(receptions),
                sum(reception_yards), sum(total_td)
         FROM games JOIN players ON id = player_id GROUP BY id, year",
        (),
    )
}

/// Loads players and games, and sums each player's games by year into `player_summary`.
#[job]
pub fn football(
    /// No header: id, last name, first name, position, birth year, debut year.
    players: Location,
    /// No header: player, year, team, week, opponent, and ten numbers.
    games: Location,
    /// How many bad records each stage may set aside.
    #[param(identifying = false, default = 0)]
    max_skips: u64,
    /// Records to a chunk.
    #[param(identifying = false, default = crate::orders::CHUNK)]
    chunk: NonZeroUsize,
) -> JobResult {
    create_tables()?;
    split((load_players(&players, max_skips, chunk), load_games(&games, max_skips, chunk)))?;
    summarize()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::Test;

    use super::*;

    #[test]
    fn games_are_summed_by_player_and_year() {
        let mut test = Test::new();
        let players = test.file("players.csv", include_str!("../data/players.csv"));
        let games = test.file("games.csv", include_str!("../data/games.csv"));
        test.run(football::with(players.into(), games.into(), 0, crate::orders::CHUNK)).completed();
        let rows: Vec<(String, i32, i32, i32)> = test
            .query("SELECT id, year, rush_yards, receptions FROM player_summary ORDER BY id, year");
        assert_eq!(
            rows,
            [
                ("qb01".into(), 2025, -3, 0),
                ("rb02".into(), 2025, 171, 3),
                ("rb02".into(), 2026, 64, 2)
            ]
        );
    }
}
