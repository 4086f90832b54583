//! CSV → two processors → table, with a skip rule for one kind of error.

use batch_core::prelude::*;

use crate::employees::{Employee, create_employees};

#[processor(pure)]
fn upper_case_names(employee: Employee) -> Employee {
    Employee {
        first_name: employee.first_name.to_uppercase(),
        last_name: employee.last_name.to_uppercase(),
        ..employee
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the email {0:?} is not like name@example.com")]
struct BadEmail(String);

#[processor(pure)]
fn check_email(employee: Employee) -> Result<Employee, BadEmail> {
    let is_part = |part: &str| !part.is_empty() && !part.contains(char::is_whitespace);
    match employee.email.split('@').collect::<Vec<_>>()[..] {
        [name, domain] if is_part(name) && domain.split('.').all(is_part) => Ok(employee),
        _ => Err(BadEmail(employee.email)),
    }
}

#[step]
fn load(input: &Path, #[tunable] max_skips: u64) -> impl ChunkStep {
    read(Csv::<Employee>::from(input))
        .skip(max_skips, when!(_))
        .process(upper_case_names::with())
        .process(check_email::with())
        .skip(max_skips, when!(BadEmail(_)))
        .write(Table::new("employees").upsert(["id"]))
}

/// Stores the employees of a CSV file in the table `employees`, with their names in upper case.
///
/// An employee whose id is there already is updated.
#[job]
pub fn import_employees(
    /// With the columns id, first_name, last_name, email, department and hired_on.
    input: Location,
    /// How many unreadable records, and how many bad emails, may be set aside.
    #[param(identifying = false, default = 0)]
    max_skips: u64,
) -> JobResult {
    create_employees()?;
    load(&input, max_skips)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::Test;

    use super::*;
    use crate::employees::SAMPLE;

    #[test]
    fn a_bad_email_fails_the_job_until_it_is_mended() {
        let mut test = Test::new();
        let call = import_employees::with(test.file("employees.csv", SAMPLE).into(), 0);
        for email in ["mateo.example.com", "@example.com", "m@", "m@a@b.c", "m @example.com"] {
            test.file("employees.csv", SAMPLE.replace("mateo.example.com", email));
            let error = test.run(call.clone()).failed();
            assert!(error.contains(&format!("line 5: the email {email:?}")), "{error}");
        }

        test.file("employees.csv", SAMPLE.replace("mateo.", "mateo@"));
        test.run(call).completed();
        assert_eq!(
            test.query::<String>("SELECT last_name FROM employees ORDER BY id"),
            ["OKAFOR", "WEISS", "O'NEILL", "RUIZ", "TANAKA"]
        );
    }
}
