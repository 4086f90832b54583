//! The dashboard in Chromium. With `BATCH_TEST_SCREENSHOTS` set to a folder, it saves each page there.

use batch_core::prelude::*;
use serde_json::json;

use crate::jobs::{MARKUP, labelled, payments_file, statements};
use crate::support::{Site, eventually};
use crate::webdriver::{Browser, ENTER, TAB};

/// Checks the page on a desk and on a phone, in light and dark.
fn look_at(browser: &Browser, name: &str) {
    let mut backgrounds = Vec::new();
    for (view, width, scheme) in
        [("phone", 390, "light"), ("dark", 1280, "dark"), ("light", 1280, "light")]
    {
        browser.emulate(width, 720, scheme);
        assert_eq!(
            browser.evaluate("document.documentElement.scrollWidth"),
            width,
            "{name} is too wide"
        );
        backgrounds.push(browser.evaluate("getComputedStyle(document.body).backgroundColor"));
        if let Some(folder) = std::env::var_os("BATCH_TEST_SCREENSHOTS") {
            let height =
                browser.evaluate("document.documentElement.scrollHeight").as_u64().unwrap();
            browser.emulate(width, height.min(1500), scheme);
            std::fs::write(
                Path::new(&folder).join(format!("{name}-{view}.png")),
                browser.screenshot(),
            )
            .unwrap();
        }
    }
    assert_ne!(backgrounds[1], backgrounds[2]);
    assert_eq!(
        browser.evaluate("document.querySelectorAll('img, main script').length"),
        0,
        "{name} has a record's markup"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn an_operator_launches_watches_stops_and_restarts_a_job_and_reads_a_skip() {
    let (site, browser) = (Site::start(), Browser::open());
    let home = format!("http://{}", site.client.address);
    *site.world.bad_note.lock().unwrap() = "2027-01-09".into();
    (1..=14).for_each(|day| drop(site.app.launch(labelled::with(format!("2027-01-{day:02}")))));
    *site.world.bad_note.lock().unwrap() = "west".into();
    site.app
        .launch(statements::with(["north", "south", "east", "west"].map(String::from).into(), true))
        .unwrap_err();

    browser.visit(&format!("{home}/jobs/payments"));
    look_at(&browser, "sign-in");
    browser.type_into("#token", &format!("{}{ENTER}", site.client.token));
    browser.wait_for("h1", "payments");
    // The refusal that led to the sign-in page.
    browser.errors();

    site.world.hold(true);
    let file = payments_file(site.folder.path(), 6000);
    browser.type_into("[name=file]", &format!("{}{TAB}900{ENTER}", file.display()));
    browser.wait_for("#status", "Running");
    browser.wait_for(".lead", "max-skips 900");
    browser.evaluate("document.getElementById('stop').focus()");
    let read = || browser.text("#read").replace(',', "").parse::<u64>().unwrap();
    let earlier = read().max(100);
    eventually("the count to rise by itself", || read() > earlier);
    assert_eq!(browser.evaluate("document.activeElement.id"), "stop");
    browser.wait_for(".flow .node.running", "load");
    look_at(&browser, "running");

    browser.type_into("#stop", ENTER);
    browser.wait_for("#status", "Stopped");
    assert!(read() < 6000);
    look_at(&browser, "stopped");
    site.world.hold(false);
    browser.click("#restart");
    browser.wait_for("h1", "#17");
    browser.wait_for("#status", "Completed");
    assert_eq!([browser.text("#read"), browser.text("#written")], ["6,000", "5,399"]);
    look_at(&browser, "completed");

    browser.click("#all-skips");
    browser.wait_for("h1", "Skipped records");
    look_at(&browser, "skips");
    browser.click(".records a");
    browser.wait_for("h1", "line 11");
    assert_eq!(browser.text("#record"), format!("10,{MARKUP},-5"));
    assert!(browser.text("#error").contains(MARKUP));
    look_at(&browser, "skip");

    let pages = [
        ("/", "jobs"),
        ("/jobs/labelled", "job"),
        ("/jobs/statements", "form"),
        ("/executions", "history"),
        ("/executions/15/steps?site=note", "partitions"),
        ("/executions/15", "failed"),
    ];
    for (path, name) in pages {
        browser.visit(&format!("{home}{path}"));
        look_at(&browser, name);
    }
    browser.click("[popovertarget]");
    look_at(&browser, "restart");
    browser.visit(&format!("{home}/executions/15"));
    browser.click("#abandon");
    browser.confirm();
    browser.wait_for("#status", "Abandoned");
    assert_eq!(browser.errors(), json!([]));

    browser.visit(&format!("{home}/executions/99"));
    look_at(&browser, "problem");
    let form = format!(
        "<form method=post action={home}/jobs/labelled><input name=label value=forged><button>Go"
    );
    browser.visit(&format!("data:text/html,{form}"));
    browser.click("button");
    browser.wait_for(".notice.failed", "other sites are refused");
    assert!(!site.world.notes().contains(&"forged".into()));

    browser.visit(&home);
    browser.click(".bar button");
    browser.wait_for("h1", "Sign in");
}
