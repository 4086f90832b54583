//! Just enough of the language server protocol to ask rust-analyzer about one file.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

/// Marks the cursor in a text.
pub const CURSOR: char = '▮';

/// The errors by which a server says "ask again": `ContentModified` and `ServerCancelled`.
const ASK_AGAIN: [i64; 2] = [-32801, -32802];

pub struct Editor {
    server: Child,
    messages: Receiver<Value>,
    uri: String,
    /// Numbers both the requests and the versions of the text.
    sent: u64,
}

impl Editor {
    /// Opens the crate's `src/main.rs`, and waits until the server has loaded the macros.
    pub fn open(folder: &Path) -> Self {
        let program =
            std::env::var_os("BATCH_TEST_RUST_ANALYZER").unwrap_or("rust-analyzer".into());
        let mut server = Command::new(program)
            .current_dir(folder)
            .env("CARGO_TARGET_DIR", folder.with_file_name("target"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("rust-analyzer is installed");
        let (sender, messages) = channel();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        std::thread::spawn(move || {
            std::iter::from_fn(|| read(&mut output)).try_for_each(|message| sender.send(message))
        });
        let root = format!("file://{}", folder.display());
        let mut editor = Self { server, messages, uri: format!("{root}/src/main.rs"), sent: 0 };
        let capabilities = json!({
            "experimental": { "serverStatusNotification": true },
            "textDocument": { "completion": { "completionItem": { "tagSupport": { "valueSet": [1] } } } },
        });
        let options = json!({ "checkOnSave": false, "cachePriming": { "enable": false } });
        editor.request("initialize", json!({ "rootUri": root, "capabilities": capabilities, "initializationOptions": options }));
        editor.send(json!({ "method": "initialized", "params": {} }));
        let status = editor.wait_for(|message| message["params"]["quiescent"] == true);
        assert_eq!(status["params"]["health"], "ok", "{status}");
        let document = json!({ "uri": editor.uri, "languageId": "rust", "version": 0, "text": "" });
        editor.send(
            json!({ "method": "textDocument/didOpen", "params": { "textDocument": document } }),
        );
        editor
    }

    /// Replaces the file's text, and makes a request at its cursor.
    pub fn ask(&mut self, method: &str, text: &str) -> Value {
        let before = text.split(CURSOR).next().unwrap();
        let column = before.rsplit('\n').next().unwrap().len();
        let position = json!({ "line": before.matches('\n').count(), "character": column });
        self.sent += 1;
        let change = json!({
            "textDocument": { "uri": self.uri, "version": self.sent },
            "contentChanges": [{ "text": text.replace(CURSOR, "") }],
        });
        self.send(json!({ "method": "textDocument/didChange", "params": change }));
        let place = json!({ "textDocument": { "uri": self.uri }, "position": position });
        self.request(&format!("textDocument/{method}"), place)
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        loop {
            self.sent += 1;
            let id = self.sent;
            self.send(json!({ "id": id, "method": method, "params": params }));
            let mut reply =
                self.wait_for(|message| message["id"] == id && message["method"].is_null());
            match reply["error"]["code"].as_i64() {
                None => return reply["result"].take(),
                Some(code) => assert!(ASK_AGAIN.contains(&code), "{method}: {reply}"),
            }
        }
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let (text, input) = (message.to_string(), self.server.stdin.as_mut().unwrap());
        write!(input, "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
    }

    fn wait_for(&self, is_it: impl Fn(&Value) -> bool) -> Value {
        let next =
            || self.messages.recv_timeout(Duration::from_secs(900)).expect("rust-analyzer answers");
        std::iter::repeat_with(next).find(is_it).unwrap()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn read(output: &mut BufReader<ChildStdout>) -> Option<Value> {
    let headers = output.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length =
        headers.filter_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).last()?;
    let mut content = vec![0; length];
    std::io::Read::read_exact(output, &mut content).ok()?;
    serde_json::from_slice(&content).ok()
}
