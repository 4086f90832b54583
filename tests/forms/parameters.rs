use batch_core::{ErrorKind, Job};
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Mode {
    FullLoad,
    Delta,
}

fn not_blank(text: &str) -> Result<(), &'static str> {
    if text.trim().is_empty() { Err("it is blank") } else { Ok(()) }
}

#[step]
fn echo(text: String, #[resource] service: &Service) -> Result<String, Down> {
    service.call(7).map(|_| text)
}

/// Takes one of each.
#[job(name = "all-kinds")]
fn kinds(
    /// The day to load.
    date: Date,
    #[param(identifying = false, default = "in.csv")] input: &Path,
    #[param(default = Mode::FullLoad)] mode: Mode,
    #[param(default = 10, validate = |size| if *size > 0 { Ok(()) } else { Err("must be 1 or more") })]
    page_size: u32,
    #[param(validate = not_blank)] region: &str,
    note: Option<&str>,
    ids: &[u64],
    dry_run: bool,
) -> JobResult<String> {
    echo(format!(
        "{date} {} {mode:?} {page_size} {region} {note:?} {ids:?} {dry_run}",
        input.display()
    ))
}

fn call(day: i8, input: &str, page_size: u32, region: &str) -> Call<String> {
    kinds::with(
        Date::constant(2027, 1, day),
        input.as_ref(),
        Mode::Delta,
        page_size,
        region,
        None,
        &[1, 2],
        true,
    )
}

#[test]
fn parameters_are_described_for_the_command_line() {
    let described = (kinds::JOB.parameters)().into_iter().map(|it| {
        let flags = [
            (it.identifying, "identifying"),
            (it.required, "required"),
            (it.list, "list"),
            (it.flag, "flag"),
        ];
        let flags: Vec<_> = flags.iter().filter(|(is, _)| *is).map(|(_, name)| *name).collect();
        format!(
            "{} {} {} {:?} {:?} {}",
            it.name,
            it.hint,
            flags.join(","),
            it.default,
            it.choices,
            it.doc
        )
    });
    let expected = [
        "date DATE identifying,required None [] The day to load.",
        r#"input PATH  Some("in.csv") [] "#,
        r#"mode MODE identifying Some("full-load") ["full-load", "delta"] "#,
        r#"page-size NUMBER identifying Some("10") [] "#,
        "region TEXT identifying,required None [] ",
        "note TEXT identifying None [] ",
        "ids NUMBER identifying,required,list None [] ",
        "dry-run BOOL identifying,flag None [] ",
    ];
    assert_eq!(described.collect::<Vec<_>>(), expected);
    assert_eq!((kinds::JOB.name, kinds::JOB.doc), ("all-kinds", "Takes one of each."));
}

#[test]
fn only_identifying_parameters_make_an_instance() {
    let (mut test, _) = failing_at(&[7]);
    let first = test.run(call(2, "a.csv", 5, "eu"));
    let second = test.run(call(2, "./b.csv", 5, "eu"));
    assert_eq!(
        (first.status, &first.execution.instance),
        (Status::Failed, &second.execution.instance)
    );
    let input = std::env::current_dir().unwrap().join("b.csv");
    assert_eq!(
        second.completed(),
        format!("2027-01-02 {} Delta 5 eu None [1, 2] true", input.display())
    );
    let again = test.try_run(call(2, "c.csv", 5, "eu")).map(drop).unwrap_err();
    assert_eq!(again.kind(), ErrorKind::AlreadyComplete);
    test.run(call(3, "c.csv", 5, "eu")).completed();
}

#[test]
fn validation_refuses_a_typed_launch_too() {
    let (mut test, _) = failing_at(&[]);
    let mut refusal = |call| test.try_run(call).map(drop).unwrap_err().to_string();
    assert_eq!(
        refusal(call(2, "a", 0, "eu")),
        r#"invalid value "0" for `page-size`: must be 1 or more"#
    );
    assert_eq!(refusal(call(2, "a", 1, " ")), r#"invalid value " " for `region`: it is blank"#);
}
