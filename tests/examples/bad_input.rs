//! What the examples say to a missing file, a malformed row and a wrong parameter.

use crate::on_both_databases;
use crate::user::User;

#[test]
fn a_missing_input_is_named_and_leaves_no_output() {
    let user = User::on_sqlite();
    for job in [
        "import-employees --input absent.csv",
        "import-products --date 2027-06-27 --archive absent.csv",
        "merge-files --pattern absent.csv --output result.csv",
        "bank-file --input absent.csv --output result.csv --rejects rejects.txt",
        "enrich --input absent.csv --output result.csv",
    ] {
        let log = user.batch(&format!("run {job}"), 1).stderr;
        assert!(log.lines().last().unwrap().contains("absent.csv"), "{log}");
        assert!(!user.path("result.csv").exists());
    }
}

#[test]
fn a_wrong_parameter_is_named_and_nothing_is_stored() {
    let user = User::on_sqlite();
    for (job, named) in [
        ("import-products --date 2027-02-30 --archive in.zip", "--date"),
        ("import-products --date 2027-06-27", "--archive"),
        ("import-employees --input in.csv --max-skips many", "--max-skips"),
        ("enrich --input in.csv --output out.csv --rate 0", "--rate"),
        ("export-employees --outptu out.xml", "--outptu"),
    ] {
        let log = user.batch(&format!("run {job}"), 2).stderr;
        assert!(log.contains(named), "{log}");
    }
    assert!(!user.path("batch.db").exists());
}

#[test]
fn an_output_does_not_replace_the_repository() {
    let user = User::on_sqlite();
    user.shell("ln -s batch.db link.xml", 0);
    for output in ["batch.db", "link.xml"] {
        let log = user.batch(&format!("run export-employees --output {output}"), 1).stderr;
        assert!(log.contains("is an SQLite database in use"), "{log}");
    }
    assert_eq!(user.list::<String>("history", "status"), ["FAILED", "FAILED"]);
}

on_both_databases!(a_malformed_row_is_named_and_the_same_command_resumes);
fn a_malformed_row_is_named_and_the_same_command_resumes(user: &User) {
    let import = "run import-employees --input in.csv";
    user.shell("sed 's/mateo\\./mateo@/' examples/data/employees.csv > good.csv", 0);
    user.shell("sed s/2024-02-29/2023-02-29/ good.csv > in.csv", 0);
    let log = user.batch(import, 1).stderr;
    assert!(log.contains("in.csv, line 4: column `hired_on`, value \"2023-02-29\""), "{log}");
    user.shell("cp good.csv in.csv", 0);
    user.batch(import, 0);
    assert_eq!(user.count("employees"), 5);
}
