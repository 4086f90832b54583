//! The smallest job: a reader, a processor and a writer.

use batch_core::prelude::*;

#[reader]
fn words() -> impl Iterator<Item = String> {
    ["hello", "world", "from", "rust"].into_iter().map(String::from)
}

#[processor]
fn shout(word: &str) -> String {
    word.to_uppercase()
}

/// To standard error, so that `--json` has standard output to itself.
#[writer]
fn print(words: &[String]) {
    eprintln!("{}", words.join(" "));
}

#[step(chunk = 2)]
fn greet() -> impl ChunkStep {
    read(words::with()).process(shout::with()).write(print::with())
}

/// Prints four words in upper case, two at a time.
#[job]
pub fn hello() -> JobResult {
    greet()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::Test;

    use super::*;

    #[test]
    fn a_processor_is_an_ordinary_function() {
        assert_eq!(shout("straße"), "STRASSE");
    }

    #[test]
    fn the_words_are_written_in_two_chunks() {
        let mut test = Test::new();
        let written = test.collect::<greet, String>();
        assert_eq!(test.run(greet::with()).completed().chunks, 2);
        assert_eq!(written.items(), ["HELLO", "WORLD", "FROM", "RUST"]);
    }
}
