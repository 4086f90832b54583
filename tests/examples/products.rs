//! `import-products`: one instance a date.

use std::fs::File;
use std::io::Write;

use crate::on_both_databases;
use crate::user::User;

on_both_databases!(a_date_is_imported_once_and_a_failed_one_resumes);
fn a_date_is_imported_once_and_a_failed_one_resumes(user: &User) {
    user.shell("cp examples/data/products.zip good.zip && head -c 100 good.zip > cut.zip", 0);
    let import = |date: &str, archive: &str, status| {
        user.batch(&format!("run import-products --date {date} --archive {archive}"), status).stderr
    };
    assert!(import("2027-06-27", "good.zip", 0).contains("REPORT for 2027-06-27"));
    import("2027-06-27", "good.zip", 4);
    let log = import("2027-06-28", "cut.zip", 1);
    assert!(log.contains("ALERT for 2027-06-28") && !log.contains("REPORT"), "{log}");
    assert!(!import("2027-06-28", "good.zip", 0).contains("ALERT"));

    assert_eq!(user.list::<String>("history", "status"), ["COMPLETED", "FAILED", "COMPLETED"]);
    let instances = user.list::<serde_json::Value>("history", "instance");
    assert!(instances[0] == instances[1] && instances[1] != instances[2], "{instances:?}");
    assert_eq!(
        user.shell("ls -A out/products", 0).stdout,
        "skipped-2027-06-27.csv\nskipped-2027-06-28.csv\n"
    );
}

#[test]
fn the_graph_asks_the_decider() {
    let graph = User::on_sqlite().batch("graph import-products", 0).stdout;
    assert!(graph.contains("  check_stock()?\n    Stock::Enough: go on\n"), "{graph}");
}

#[test]
fn a_restart_reads_an_archive_that_was_mended() {
    let user = User::on_sqlite();
    let import = "run import-products --date 2027-06-27 --max-skips 0 --archive";
    let log = user.batch(&format!("{import} examples/data/products.zip"), 1).stderr;
    assert!(log.contains("garden.csv, line 3"), "{log}");

    let mut mended = zip::ZipWriter::new(File::create(user.path("mended.zip")).unwrap());
    for name in ["garden.csv", "kitchen.csv"] {
        let text = user.read(&format!("out/products/unpacked-2027-06-27/{name}"));
        mended.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        mended.write_all(text.replace("ask us", "1500").as_bytes()).unwrap();
    }
    mended.finish().unwrap();
    user.batch(&format!("{import} mended.zip"), 0);
    assert_eq!(user.count("products"), 6);
}
