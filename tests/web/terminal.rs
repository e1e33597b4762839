//! The terminal on ttyd's page.

use serde_json::json;

use crate::common::browser::Browser;
use crate::common::wait_until;

const SCREEN: &str = "[...Array(window.term?.rows ?? 0).keys()]
    .map(row => term.buffer.active.getLine(row).translateToString()).join('\\n')";

impl Browser {
    /// In a new tab, which may use the clipboard.
    pub fn open(&mut self, address: &str) {
        self.call(
            "Browser.grantPermissions",
            json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}),
        );
        self.new_tab();
        self.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        self.resize(1000, 620);
        self.call("Page.navigate", json!({"url": address}));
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
