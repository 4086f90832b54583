//! Many files → one, with columns that are known only at run time; then the inputs are deleted.

use std::collections::BTreeMap;

use batch_core::prelude::*;
use batch_core::{Error, Result};

type Row = BTreeMap<String, String>;

/// The list is stored, so a file that arrives later is neither read nor deleted. Nor is the output,
/// which does not exist yet.
#[step]
fn list_inputs(pattern: &Path, output: &Path, context: &Context<'_>) -> Result<Vec<PathBuf>> {
    if context.exists(output)? {
        return Err(Error::new(format!(
            "{} exists, and may be the only copy of an earlier merge. Move it away, or choose \
             another output",
            output.display()
        )));
    }
    find_files(pattern)
}

/// The columns of all the files, in the order in which they first appear.
#[step]
fn list_columns(files: &[PathBuf], context: &Context<'_>) -> Result<Vec<String>> {
    let mut columns = Vec::new();
    for file in files {
        let header =
            context.items(Csv::<Vec<String>>::from(file).no_header())?.next().transpose()?;
        for name in header.iter().flatten().map(|name| name.trim().to_owned()) {
            if name.is_empty() {
                let error = Error::new("a column has no name, so its values would be lost");
                return Err(error.context(file.display()));
            }
            if !columns.contains(&name) {
                columns.push(name);
            }
        }
    }
    Ok(columns)
}

/// Puts a row's values in the order of the columns, with an empty one for each that it lacks.
#[processor(pure)]
fn arrange(mut row: Row, columns: &[String]) -> Result<Vec<String>, String> {
    let values = columns.iter().map(|column| row.remove(column).unwrap_or_default()).collect();
    match row.keys().next() {
        None => Ok(values),
        Some(name) => Err(format!("the column `{name}` is new. Start over with --new")),
    }
}

#[step]
fn merge(files: &[PathBuf], columns: &[String], output: &Path) -> impl ChunkStep {
    read(Csv::<Row>::from_files(files))
        .process(arrange::with(columns.to_vec()))
        .write(CsvWriter::to(output).columns(columns))
}

/// Merges the CSV files of a pattern into one, then deletes them.
///
/// The output has every column of any input. Columns are matched by their exact names. A restart
/// works on the files that matched at first; to leave one out, move it away and add --new.
#[job]
pub fn merge_files(
    /// Such as 'in/*.csv'. It may match the output, which is never read or deleted.
    pattern: Location,
    /// The CSV file to write. It must not exist.
    output: Location,
) -> JobResult {
    let files = list_inputs(&pattern, &output)?;
    let columns = list_columns(&files)?;
    merge(&files, &columns, &output)?;
    delete_files(&files)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use batch_core::Call;
    use batch_core::testing::{Point, Test};

    use super::*;

    fn two_files() -> (Test, Call<()>) {
        let test = Test::new();
        test.file("a.csv", "zip,name\n00501,Ana\n");
        test.file("b.csv", "name;note;zip\r\nBo;one, two;10115\r\n");
        let call = merge_files::with(test.path("*.csv").into(), test.path("all.csv").into());
        (test, call)
    }

    fn files_left(test: &Test) -> Vec<PathBuf> {
        let files = find_files(&test.path("*.csv")).unwrap();
        files.iter().map(|file| file.file_name().unwrap().into()).collect()
    }

    #[test]
    fn only_the_files_that_were_read_are_deleted() {
        let (mut test, call) = two_files();
        test.crash::<merge>(Point::AfterCommit(1));
        assert_eq!(test.run(call.clone()).status, Status::Crashed);
        test.file("late.csv", "zip,name\n75001,Cy\n");
        test.run(call).completed();
        assert_eq!(files_left(&test), ["all.csv", "late.csv"].map(Path::new));
        assert_eq!(
            fs::read_to_string(test.path("all.csv")).unwrap(),
            "zip,name,note\n00501,Ana,\n10115,Bo,\"one, two\"\n"
        );
    }

    #[test]
    fn nothing_is_deleted_if_anything_would_be_lost() {
        for (name, content, reason) in [
            ("all.csv", "zip\n1\n", "all.csv exists"),
            ("c.csv", ",name\n0,Cy\n", "c.csv: a column has no name"),
            ("c.csv", "name,name\nCy,Di\n", "two columns are named"),
            ("c.csv", "zip,name\n1,Cy,Di\n", "c.csv, line 2"),
        ] {
            let (mut test, call) = two_files();
            test.file(name, content);
            let error = test.run(call).failed();
            assert!(error.contains(reason), "{error}");
            assert_eq!(files_left(&test).len(), 3);
        }
    }

    #[test]
    fn a_file_that_was_written_after_the_merge_stays() {
        let (mut test, call) = two_files();
        test.stub_failure::<delete_files>("interrupted");
        test.run(call.clone()).failed();
        test.file("b.csv", "name\nDi\n");
        assert!(test.run(call).failed().contains("b.csv has other content"));
        assert_eq!(files_left(&test).len(), 3);
    }
}
