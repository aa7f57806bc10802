//! Headless Chromium, driven through chromedriver's WebDriver protocol.

use std::process::Command;

use oncepaid_devkit::install::CHROMEDRIVER;
use oncepaid_devkit::{PATIENCE, Process, free_port, http_client, is_listening, send, try_until};
use serde_json::{Value, json};
use tempfile::TempDir;

/// WebDriver's code for the key.
pub const ENTER: char = '\u{e007}';

pub const PHONE: u32 = 360;

/// Dropping it ends the driver's process group, and so the browser.
pub struct Browser {
    session: String,
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let (profile, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new(CHROMEDRIVER.locate().unwrap().join("chromedriver"));
        command.arg(format!("--port={port}")).env("TMPDIR", profile.path());
        let mut driver = Process::spawn(&mut command, &profile.path().join("chromedriver.log")).unwrap();
        driver.started("chromedriver", async || is_listening(port).await).await.unwrap();

        let arguments = [
            "--headless",
            // Its sandbox refuses to run as root, as CI does.
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--disable-gpu",
            "--no-proxy-server",
            // It has no business beyond loopback.
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1280,900",
        ];
        let capabilities = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"args": arguments},
            "goog:loggingPrefs": {"browser": "WARNING"},
            "timeouts": {"implicit": PATIENCE.as_millis() / 2},
        }}});
        let mut browser =
            Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver, _profile: profile };
        let session = browser.call("", capabilities).await;
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    async fn try_call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let (status, mut answer) = send(http_client().post(format!("{}{path}", self.session)).json(&body)).await;
        if status == 200 { Ok(answer["value"].take()) } else { Err(answer["value"]["message"].take()) }
    }

    async fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, body).await.unwrap_or_else(|error| panic!("WebDriver {path}: {error}"))
    }

    pub async fn go(&self, url: &str) {
        self.call("/url", json!({"url": url})).await;
    }

    /// Waits for the element, and gives its path.
    pub async fn find(&self, selector: &str) -> String {
        let found = self.call("/element", json!({"using": "css selector", "value": selector})).await;
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    pub async fn run(&self, script: &str) -> Value {
        self.call("/execute/sync", json!({"script": script, "args": []})).await
    }

    pub async fn click(&self, selector: &str) {
        self.call(&format!("{}/click", self.find(selector).await), json!({})).await;
    }

    pub async fn type_in(&self, selector: &str, text: &str) {
        self.call(&format!("{}/value", self.find(selector).await), json!({"text": text})).await;
    }

    pub async fn wait_for_text(&self, selector: &str, text: &str) {
        let read = json!({"script": "return document.querySelector(arguments[0])?.innerText", "args": [selector]});
        let mut shown = Ok(Value::Null);
        let waited = try_until(PATIENCE, text, async || {
            shown = self.try_call("/execute/sync", read.clone()).await;
            shown.as_ref().is_ok_and(|shown| shown.as_str().is_some_and(|shown| shown.contains(text)))
        });
        assert!(waited.await.is_ok(), "no {text:?} in {selector}: {shown:?}");
    }

    async fn devtools(&self, command: &str, params: Value) -> Value {
        self.call("/goog/cdp/execute", json!({"cmd": command, "params": params})).await
    }

    pub async fn resize(&self, width: u32) {
        let screen = json!({"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": width == PHONE});
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
    }

    /// Saves the whole page on a phone in the dark and on a desk in the light, if `ONCEPAID_SCREENSHOTS` names a folder.
    pub async fn photograph(&self, name: &str) {
        let Some(folder) = std::env::var_os("ONCEPAID_SCREENSHOTS") else { return };
        for (width, scheme) in [(1280, "light"), (PHONE, "dark")] {
            self.resize(width).await;
            let colours = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            self.devtools("Emulation.setEmulatedMedia", colours).await;
            let image = self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true})).await;
            let png =
                base64::Engine::decode(&base64::prelude::BASE64_STANDARD, image["data"].as_str().unwrap()).unwrap();
            std::fs::write(std::path::Path::new(&folder).join(format!("{name}-{width}.png")), png).unwrap();
        }
    }

    /// Script errors, failed requests and breaches of the content security policy.
    pub async fn complaints(&self) -> Value {
        self.call("/se/log", json!({"type": "browser"})).await
    }
}
