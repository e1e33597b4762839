//! Headless Chromium, driven through its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::common::{Home, wait_until};

const SCREEN: &str = "[...Array(window.term?.rows ?? 0).keys()]
    .map(row => term.buffer.active.getLine(row).translateToString()).join('\\n')";

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    serial: u64,
    /// The open tab's target and session.
    tab: (Value, Value),
}

impl Browser {
    pub fn start(home: &Home) -> Self {
        let flags = "--headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking \
            --disable-component-update --no-proxy-server --remote-debugging-pipe \
            '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1'";
        let line = format!(
            "exec chromium {flags} --user-data-dir=\"$HOME/browser\" 3<&0 4>&1 </dev/null >/dev/null 2>&1"
        );
        let mut shell = home.program("sh");
        let mut process =
            shell.args(["-c", &line]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, answers, serial: 0, tab: (Value::Null, Value::Null) };
        let permissions = json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]});
        browser.call("Browser.grantPermissions", permissions);
        browser
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.serial += 1;
        let mut message = json!({"id": self.serial, "method": method, "params": parameters});
        if !method.starts_with("Browser.") && !method.starts_with("Target.") {
            message["sessionId"] = self.tab.1.clone();
        }
        write!(self.process.stdin.as_mut().unwrap(), "{message}\0").unwrap();
        let answers =
            (&mut self.answers).split(0).map(|it| serde_json::from_slice::<Value>(&it.unwrap()).unwrap());
        { answers }.find(|answer| answer["id"] == self.serial).expect("Chromium has ended")["result"].take()
    }

    /// Opens a new tab.
    pub fn open(&mut self, address: &str) {
        let target = self.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let attached = self.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        self.tab = (target, attached["sessionId"].clone());
        self.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        self.resize(1000, 620);
        self.call("Page.navigate", json!({"url": address}));
    }

    pub fn close_tab(&mut self) {
        self.call("Target.closeTarget", json!({"targetId": self.tab.0}));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let parameters = json!({"expression": script, "awaitPromise": true, "returnByValue": true});
        self.call("Runtime.evaluate", parameters)["result"]["value"].take()
    }

    pub fn screen(&mut self) -> String {
        self.evaluate(SCREEN).as_str().unwrap_or_default().into()
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        let mut last = String::new();
        wait_until(text, || {
            let screen = self.screen();
            if screen != last {
                println!("{screen}");
                last = screen;
            }
            last.contains(text)
        });
    }

    pub fn press(&mut self, keys: &str) {
        for key in keys.chars() {
            let event = match key {
                '\r' => json!({"type": "keyDown", "key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"}),
                _ => json!({"type": "char", "key": key, "text": key}),
            };
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    pub fn clipboard(&mut self) -> String {
        self.evaluate("navigator.clipboard.readText()").as_str().unwrap().into()
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe is closed.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = std::io::copy(&mut self.answers, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
