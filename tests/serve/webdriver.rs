//! Just enough WebDriver to work headless Chromium, through `chromedriver` on the `PATH`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use base64::Engine;
use serde_json::{Value, json};

use crate::support::{agent, eventually};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    pub fn open() -> Self {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("install the packages chromium and chromium-driver");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map(Result::unwrap);
        let started = lines.find(|line| line.contains("started successfully")).unwrap();
        std::thread::spawn(move || lines.count());
        let port = started.trim_end_matches('.').rsplit(' ').next().unwrap();
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session") };

        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars";
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let options = json!({
            "goog:chromeOptions": { "args": flags.split_whitespace().chain(as_root).collect::<Vec<_>>() },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        let opened = browser.call("", json!({ "capabilities": { "alwaysMatch": options } }));
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser.emulate(1280, 800, "light");
        browser
    }

    fn attempt(&self, path: &str, body: Value) -> Result<Value, Value> {
        let mut response =
            agent().post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let mut reply: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        if response.status().is_success() { Ok(reply["value"].take()) } else { Err(reply) }
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.attempt(path, body).unwrap()
    }

    pub fn visit(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Empty if there is no such element, as while a page loads.
    pub fn text(&self, selector: &str) -> String {
        let script = "return document.querySelector(arguments[0]).textContent.trim()";
        let text = self.attempt("/execute/sync", json!({ "script": script, "args": [selector] }));
        text.ok().and_then(|text| text.as_str().map(str::to_owned)).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        eventually(&format!("{selector} to show {text}"), || self.text(selector).contains(text));
    }

    #[track_caller]
    fn element(&self, selector: &str) -> String {
        let find =
            || self.attempt("/element", json!({ "using": "css selector", "value": selector }));
        eventually(selector, || find().is_ok());
        format!(
            "/element/{}",
            find().unwrap().as_object().unwrap().values().next().unwrap().as_str().unwrap()
        )
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.call(&format!("{}/click", self.element(selector)), json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, keys: &str) {
        self.call(&format!("{}/value", self.element(selector)), json!({ "text": keys }));
    }

    pub fn confirm(&self) {
        self.call("/alert/accept", json!({}));
    }

    /// What the console has reported since the last call: script errors, and what the page's policy blocked.
    pub fn errors(&self) -> Value {
        self.call("/se/log", json!({ "type": "browser" }))
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    pub fn emulate(&self, width: u64, height: u64, scheme: &str) {
        self.devtools(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false }),
        );
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
    }

    pub fn screenshot(&self) -> Vec<u8> {
        let shot = self.devtools("Page.captureScreenshot", json!({}));
        base64::prelude::BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = agent().delete(&self.session).call();
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
