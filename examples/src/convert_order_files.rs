//! `convert-orders`, one partition and one output a file.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use batch_core::BoxError;
use batch_core::prelude::*;

use crate::convert_orders::convert;

/// Creates the folder, and makes sure that no output would replace an input or another output.
#[step]
fn prepare_folder(folder: &Location, inputs: &[PathBuf]) -> Result<Location, BoxError> {
    let real = |location: Location| match location.as_local() {
        Some(path) => path.canonicalize().map(Location::from),
        None => Ok(location),
    };
    let in_folder = |error| format!("{folder}: {error}");
    folder.as_local().map_or(Ok(()), std::fs::create_dir_all).map_err(in_folder)?;
    let folder = real(folder.clone()).map_err(in_folder)?;
    let mut taken =
        inputs.iter().map(|input| real(input.into())).collect::<Result<HashSet<_>, _>>()?;
    for input in inputs {
        let output = folder.join(input.file_name().unwrap_or_default());
        if !taken.insert(output.clone()) {
            return Err(format!(
                "{output} is an input, or the output of two. Rename one, or choose another folder"
            )
            .into());
        }
    }
    Ok(folder)
}

/// Prices every file that a pattern matches, side by side, each into a file of the same name.
#[job]
pub fn convert_order_files(
    /// Such as 'in/*.csv'.
    pattern: Location,
    /// The folder to write to.
    output: Location,
    /// How many files to convert at once; by default, one for each core.
    #[param(identifying = false)]
    threads: Option<NonZeroUsize>,
    /// How many bad records each stage may set aside, over all the files.
    #[param(identifying = false, default = 0)]
    max_skips: u64,
    /// Records to a chunk.
    #[param(identifying = false, default = crate::orders::CHUNK)]
    chunk: NonZeroUsize,
) -> JobResult {
    let files = find_files(&pattern)?;
    let folder = prepare_folder(&output, &files)?;
    partition(files, |file| {
        convert(file, &folder.join(file.file_name().unwrap_or_default()), max_skips, chunk)
    })
    .threads(threads.map(NonZeroUsize::get))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::Test;

    use super::*;
    use crate::orders::{CHUNK, SAMPLE};

    #[test]
    fn each_file_gets_an_output_and_none_is_overwritten() {
        let mut test = Test::new();
        test.file("a.csv", SAMPLE);
        test.file("b.csv", SAMPLE);
        let (pattern, here, out) = (test.path("*.csv"), test.path("."), test.path("out"));
        let error = test
            .run(convert_order_files::with(pattern.clone().into(), here.into(), None, 2, CHUNK))
            .failed();
        assert!(error.contains("a.csv is an input"), "{error}");

        test.run(convert_order_files::with(pattern.into(), out.clone().into(), None, 2, CHUNK))
            .completed();
        for name in ["a.csv", "b.csv"] {
            assert_eq!(std::fs::read_to_string(out.join(name)).unwrap().lines().count(), 3);
        }
    }
}
