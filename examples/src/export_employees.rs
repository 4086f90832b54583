//! Table → XML.

use batch_core::prelude::*;

use crate::employees::{Employee, create_employees};

#[step]
fn export(output: &Path) -> impl ChunkStep {
    read(Query::<Employee>::new("SELECT * FROM employees", ["id"]))
        .write(XmlWriter::to(output).root("employees").element("employee"))
}

/// Writes the table `employees` to an XML file, by id.
#[job]
pub fn export_employees(
    /// The file to write. It is compressed if its name ends in .gz or .zst.
    output: Location,
) -> JobResult {
    create_employees()?;
    export(&output)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::Test;

    use super::*;
    use crate::employees::SAMPLE;
    use crate::import_employees::import_employees;

    #[test]
    fn each_employee_is_an_element_with_its_text_escaped() {
        let mut test = Test::new();
        test.run(import_employees::with(test.file("employees.csv", SAMPLE).into(), 1)).completed();
        test.run(export_employees::with(test.path("employees.xml").into())).completed();
        let xml = std::fs::read_to_string(test.path("employees.xml")).unwrap();
        assert_eq!(xml.matches("<employee>").count(), 4, "{xml}");
        assert!(xml.contains("<department>R&amp;D</department><hired_on>2021-09-13<"), "{xml}");
        assert!(xml.ends_with("</employees>\n"), "{xml}");
    }
}
