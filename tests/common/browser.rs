//! Headless Chromium, driven over its debugging pipe. No name but `localhost` resolves in it.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{Home, skip, wait_until};

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// The open tab's target and session.
    tab: (Value, Value),
    serial: u64,
    pub events: Vec<Value>,
    _home: Home,
}

impl Browser {
    pub fn start() -> Option<Self> {
        if !Path::new("/usr/bin/chromium").exists() {
            skip("it needs /usr/bin/chromium; see .ci/run");
            return None;
        }
        let home = Home::new();
        // Chromium's own sandbox does not start as root. `timeout` ends a browser that hangs.
        let line = "exec timeout 300 /usr/bin/chromium --headless --no-sandbox --remote-debugging-pipe --no-first-run \
                    --disable-background-networking --disable-component-update --no-proxy-server \
                    --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1' 3<&0 4>&1 >/dev/null 2>&1";
        let mut command = home.program("sh");
        let mut child =
            command.args(["-c", line]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser =
            Self { child, replies, tab: Default::default(), serial: 0, events: Vec::new(), _home: home };
        browser.new_tab();
        Some(browser)
    }

    pub fn new_tab(&mut self) {
        let target = self.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let attached = self.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        self.tab = (target, attached["sessionId"].clone());
        for method in ["Page.enable", "Network.enable", "Log.enable"] {
            self.call(method, json!({}));
        }
    }

    pub fn close_tab(&mut self) {
        self.call("Target.closeTarget", json!({"targetId": self.tab.0}));
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        assert_eq!(message.pop(), Some(0), "Chromium has ended");
        serde_json::from_slice(&message).unwrap()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.serial += 1;
        let mut request = json!({"id": self.serial, "method": method, "params": params});
        if !method.starts_with("Browser.") && !method.starts_with("Target.") {
            request["sessionId"] = self.tab.1.clone();
        }
        write!(self.child.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        loop {
            let message = self.receive();
            if message["id"] == self.serial {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].clone();
            }
            self.events.push(message);
        }
    }

    pub fn open_file(&mut self, file: &Path) {
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        wait_until("the page", || {
            self.evaluate("location.protocol + document.readyState") == "file:complete"
        });
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let reply = self.call(
            "Runtime.evaluate",
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true}),
        );
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].clone()
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    pub fn emulate(&mut self, width: u32, media: &str, scheme: &str) {
        self.resize(width, 900);
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.call("Emulation.setEmulatedMedia", json!({"media": media, "features": features}));
    }
}

impl Drop for Browser {
    /// It ends when its pipe is closed.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = std::io::copy(&mut self.replies, &mut std::io::sink());
        let _ = self.child.wait();
    }
}
