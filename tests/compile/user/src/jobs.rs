//! Jobs made of another crate's steps.

use batch::testing::Test;
use batch::{job, JobResult};
use batch_user::{load, Verdict};
use std::path::PathBuf;

type Outcome = JobResult<u32>;

mod nested {
    use batch_user::measure as length;

    #[batch::job]
    pub(crate) fn lengths(texts: &[String]) -> batch::JobResult<usize> {
        Ok(partition(texts, |text| length(text)).threads(2)?.iter().sum())
    }
}

/// Loads each text.
#[job(listener = |_| ())]
fn import(
    texts: Vec<String>,
    /// Stops the import if it exists.
    #[param(identifying = false, default = "stop")]
    brake: PathBuf,
    #[param(default = 100, validate = |most| if *most > 0 { Ok(()) } else { Err("is 0") })]
    most: usize,
) -> Outcome {
    let (length, braked) = split((nested::lengths(&texts), batch_user::checks::look_for(&brake)))?;
    if braked || length > most {
        pause()?;
    }
    for text in &texts {
        if let Err(failure) = load(text, "orders") {
            batch_user::measure(&failure.message)?;
            return Err(failure);
        }
    }
    match batch_user::checks::judge()? {
        Verdict::Empty => Err(anyhow::anyhow!("nothing was loaded").into()),
        Verdict::Total(cents) => Ok(cents),
    }
}

#[test]
fn steps_from_another_crate_run() {
    let mut test = Test::new();
    test.execute("CREATE TABLE orders (cents INTEGER)");
    let call = import::with(vec!["1,x,0".to_owned(), "20,30".to_owned()], test.path("stop"), 100);
    assert_eq!(test.run(call).completed(), 51);
}
