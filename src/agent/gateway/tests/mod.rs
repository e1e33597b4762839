//! The gateway between a raw client and an upstream of the test's own, on loopback.

mod bodies;
mod forwarding;
mod metering;
mod process;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::*;
use crate::agent::usage::meter::{self as meter_file, Metered};
use crate::agent::usage::spend::Tokens;

const KEY: &str = "made-up-key-of-the-operator";
/// $4 for a million tokens of input, $20 of output.
const MODEL: &str = "claude-opus-5-6";
const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
const TIMEOUT: Duration = Duration::from_secs(60);

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIMEOUT, "gave up waiting");
        thread::sleep(Duration::from_millis(5));
    }
}

fn prices() -> Prices {
    Prices::load(None, &mut Vec::new())
}

fn tokens(input: u64, output: u64, cache_write: u64, cache_read: u64) -> Tokens {
    Tokens { input, output, cache_write, cache_read }
}

fn request() -> String {
    json!({"model": MODEL, "stream": true, "messages": [{"role": "user", "content": "Hello."}]}).to_string()
}

fn event(data: Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap())
}

fn message_start(input: u64) -> String {
    let message = json!({"model": MODEL, "usage": {"input_tokens": input, "output_tokens": 1}});
    event(json!({"type": "message_start", "message": message}))
}

fn text_delta(bytes: usize) -> String {
    event(json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "x".repeat(bytes)}}))
}

fn message_end(output: u64) -> String {
    event(json!({"type": "message_delta", "delta": {}, "usage": {"output_tokens": output}}))
        + &event(json!({"type": "message_stop"}))
}

/// A whole streamed response.
fn stream(input: u64, output: u64) -> String {
    [STREAM_HEAD, &message_start(input), &text_delta(8), &message_end(output)].concat()
}

/// An HTTP message as it was on the wire.
#[derive(Clone, Debug)]
struct Wire {
    head: String,
    body: String,
}

impl Wire {
    fn read(source: &mut impl BufRead) -> Option<Self> {
        let mut wire = Self { head: String::new(), body: String::new() };
        while !wire.head.ends_with("\r\n\r\n") {
            source.read_line(&mut wire.head).ok().filter(|read| *read > 0)?;
        }
        let length = wire.header("content-length").map(|it| it.parse().unwrap());
        let rest = if wire.head.starts_with("HTTP") { u64::MAX } else { 0 };
        source.take(length.unwrap_or(rest)).read_to_string(&mut wire.body).ok()?;
        Some(wire)
    }

    fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1)
    }

    fn status(&self) -> u16 {
        self.head[9..12].parse().unwrap()
    }

    /// Whether it is the answer after which both programs stop.
    fn stops_the_agent(&self) -> bool {
        let error: Value = serde_json::from_str(&self.body).unwrap_or_default();
        (self.status(), self.header("x-should-retry")) == (429, Some("false"))
            && error["error"]["type"] == "insufficient_quota"
    }
}

/// Answers one request on each connection.
struct Server {
    port: u16,
    seen: Arc<Mutex<Vec<Wire>>>,
}

impl Server {
    fn start(answer: impl Fn(&mut dyn Write) + Send + Sync + 'static) -> Self {
        Self::over(|connection| connection, answer)
    }

    fn answering(response: String) -> Self {
        Self::start(move |client| drop(client.write_all(response.as_bytes())))
    }

    /// Sends `first`, and `second` once the returned gate is opened.
    fn pausing(first: String, second: String) -> (Self, Gate) {
        let gate = Gate::default();
        let opened = gate.clone();
        let server = Self::start(move |client| {
            client.write_all(first.as_bytes()).unwrap();
            wait_until(|| *opened.0.lock().unwrap() || Arc::strong_count(&opened.0) == 1);
            drop(client.write_all(second.as_bytes()));
        });
        (server, gate)
    }

    fn over<C: Read + Write + Send + 'static>(
        wrap: impl Fn(std::net::TcpStream) -> C + Send + 'static,
        answer: impl Fn(&mut dyn Write) + Send + Sync + 'static,
    ) -> Self {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
        let server = Self { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let seen = server.seen.clone();
        thread::spawn(move || {
            for connection in listener.incoming() {
                let (mut connection, seen, answer) =
                    (wrap(connection.unwrap()), seen.clone(), answer.clone());
                thread::spawn(move || {
                    if let Some(request) = Wire::read(&mut BufReader::new(&mut connection)) {
                        seen.lock().unwrap().push(request);
                        answer(&mut connection);
                    }
                });
            }
        });
        server
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn seen(&self) -> Vec<Wire> {
        self.seen.lock().unwrap().clone()
    }
}

#[derive(Clone, Default)]
struct Gate(Arc<Mutex<bool>>);

impl Gate {
    fn open(&self) {
        *self.0.lock().unwrap() = true;
    }
}

/// A gateway's directory.
struct Site {
    path: PathBuf,
    _directory: Option<tempfile::TempDir>,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Site {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { path: directory.path().into(), _directory: Some(directory), events: Arc::default() }
    }

    fn at(path: &Path) -> Self {
        Self { path: path.into(), _directory: None, events: Arc::default() }
    }

    fn try_start(&self, agent: Agent, upstream: &str, caps: Caps) -> anyhow::Result<Gateway> {
        let (key, events) = (ApiKey::new(agent, KEY).unwrap(), self.events.clone());
        let (meter, socket) = (self.meter(), self.path.join("socket"));
        let config =
            Config { agent, upstream: upstream.parse()?, key, caps, prices: prices(), meter, socket };
        Gateway::start(config, move |event| events.lock().unwrap().push(event))
    }

    fn start(&self, upstream: &Server, caps: Caps) -> Gateway {
        self.try_start(Agent::Claude, &upstream.url(), caps).unwrap()
    }

    fn meter(&self) -> PathBuf {
        self.path.join(meter_file::FILE)
    }

    fn metered(&self) -> Metered {
        meter_file::read(&self.meter(), &prices()).unwrap().unwrap()
    }

    /// All but the new totals.
    fn events(&self) -> Vec<Event> {
        self.events.lock().unwrap().iter().filter(|it| !matches!(it, Event::Metered(_))).cloned().collect()
    }

    fn connect(&self, bytes: &str) -> BufReader<UnixStream> {
        let mut connection = UnixStream::connect(self.path.join("socket")).unwrap();
        connection.set_read_timeout(Some(TIMEOUT)).unwrap();
        connection.write_all(bytes.as_bytes()).unwrap();
        BufReader::new(connection)
    }

    /// HTTP/1.0 keeps the response free of chunks. Each of `headers` ends in CRLF.
    fn begin(&self, line: &str, headers: &str, body: &str) -> BufReader<UnixStream> {
        self.connect(&format!("{line} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n{body}", body.len()))
    }

    fn begin_usual(&self) -> BufReader<UnixStream> {
        self.begin("POST /v1/messages", "", &request())
    }

    fn send(&self, line: &str, headers: &str, body: &str) -> Wire {
        Wire::read(&mut self.begin(line, headers, body)).unwrap()
    }

    fn send_usual(&self) -> Wire {
        Wire::read(&mut self.begin_usual()).unwrap()
    }
}

/// Reads up to the end of the first line that holds `text`.
#[track_caller]
fn read_past(response: &mut impl BufRead, text: &str) {
    assert!(response.lines().any(|line| line.unwrap().contains(text)), "no line holds {text}");
}
