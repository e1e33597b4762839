//! What the gateway adds to the first byte of a response, and the supervisor's memory. Run `.ci/sandbox-setup` first.
//!
//! A real audit runs with a script in place of the agent, and the requests go straight to the gateway's socket.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const STREAMS: usize = 20;
const REQUESTS: usize = 10_000;
const GOAL_FOR_DELAY: Duration = Duration::from_millis(5);
const GOAL_FOR_MEGABYTES: u64 = 50;

/// About 25,000 tokens.
const PROMPT_BYTES: usize = 100_000;
const DELTAS: usize = 10;
const PAUSE: Duration = Duration::from_millis(10);

fn main() -> Result<ExitCode> {
    let (home, upstream) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?);
    let (home, address) = (home.path(), upstream.local_addr()?);
    thread::spawn(move || {
        upstream.incoming().flatten().for_each(|client| drop(thread::spawn(|| serve(client))))
    });
    for (name, content) in [
        ("project/file", ""),
        (".claude/skills/security-audit/SKILL.md", ""),
        ("agent", "#!/bin/sh\nsleep 900\n"),
    ] {
        fs::create_dir_all(home.join(name).parent().context("it has a parent")?)?;
        fs::write(home.join(name), content)?;
        fs::set_permissions(home.join(name), fs::Permissions::from_mode(0o755))?;
    }
    let url = format!("http://{address}");
    audit(home, &["--yes", "--agent", "claude", "--program", "./agent", "--upstream", &url, "project"])?;
    let measured =
        measure(home, || TcpStream::connect(address).and_then(|it| it.set_nodelay(true).map(|()| it)));
    audit(home, &["stop"])?;
    measured
}

fn measure(home: &Path, upstream: impl Fn() -> std::io::Result<TcpStream> + Sync) -> Result<ExitCode> {
    let directory =
        fs::read_dir(home.join(".local/share/auditdeck/audits"))?.next().context("no audit")??.path();
    let direct = first_byte_at_p95(REQUESTS / 5, upstream)?;
    let through = first_byte_at_p95(REQUESTS, || UnixStream::connect(directory.join("gate/gateway.sock")))?;
    let status: Value = serde_json::from_str(&audit(home, &["status", "--json"])?)?;
    let metered = status["tokens"]["input"].as_u64().unwrap_or(0);
    ensure!(metered >= (REQUESTS - STREAMS) as u64, "only {metered} responses were metered");
    let memory = fs::read_to_string(format!("/proc/{}/status", status["pid"]))?;
    let peak = memory.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak memory")?;
    let megabytes = peak.trim_end_matches("kB").trim().parse::<u64>()? * 1024 / 1_000_000;
    let added = through.saturating_sub(direct);
    println!(
        "first byte at p95: {direct:.2?} direct, {through:.2?} through the gateway, {added:.2?} more; goal {GOAL_FOR_DELAY:?}"
    );
    println!("the supervisor's peak over {REQUESTS} requests: {megabytes} MB; goal {GOAL_FOR_MEGABYTES}");
    Ok(ExitCode::from(u8::from(added >= GOAL_FOR_DELAY || megabytes >= GOAL_FOR_MEGABYTES)))
}

fn audit(home: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_auditdeck"));
    command
        .env_clear()
        .env("HOME", home)
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .env("ANTHROPIC_API_KEY", "made-up-key");
    let output = command.current_dir(home).arg("audit").args(arguments).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Each stream keeps its connection, and starts its next request when a response has ended.
fn first_byte_at_p95<C: Read + Write>(
    requests: usize,
    connect: impl Fn() -> std::io::Result<C> + Sync,
) -> Result<Duration> {
    let turn = json!({"role": "user", "content": [{"type": "text", "text": "word ".repeat(200)}]});
    let body =
        json!({"model": "claude-opus-5-6", "stream": true, "messages": vec![turn; PROMPT_BYTES / 1000]})
            .to_string();
    let request = format!(
        "POST /v1/messages HTTP/1.1\r\nhost: model\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let stream = |number: usize| -> Result<Vec<Duration>> {
        // Subagents do not all send at the same instant.
        thread::sleep(PAUSE * (DELTAS * number) as u32 / STREAMS as u32);
        let mut connection = BufReader::new(connect()?);
        let exchange = |_| {
            let start = Instant::now();
            connection.get_mut().write_all(request.as_bytes())?;
            read_up_to(&mut connection, |line| line.contains("message_start"))?;
            let time = start.elapsed();
            read_up_to(&mut connection, |line| line == "0\r\n").map(|()| time)
        };
        (0..requests / STREAMS).map(exchange).collect()
    };
    let mut times = thread::scope(|scope| {
        let streams = Vec::from_iter((0..STREAMS).map(|number| scope.spawn(move || stream(number))));
        streams.into_iter().map(|it| it.join().ok().context("a stream panicked")?).collect::<Result<Vec<_>>>()
    })?
    .concat();
    times.sort();
    Ok(times[times.len() * 95 / 100])
}

fn read_up_to(source: &mut impl BufRead, mut is_last: impl FnMut(&str) -> bool) -> Result<()> {
    loop {
        let mut line = String::new();
        ensure!(source.read_line(&mut line)? > 0 && !line.starts_with("HTTP/1.1 4"), "no response: {line}");
        if is_last(&line) {
            return Ok(());
        }
    }
}

/// A model that answers at once, and then streams for a tenth of a second.
fn serve(client: TcpStream) -> Result<()> {
    client.set_nodelay(true)?;
    let chunk = |event: Value| {
        let data = format!("data: {event}\n\n");
        format!("{:x}\r\n{data}\r\n", data.len())
    };
    let mut reader = BufReader::new(&client);
    loop {
        let mut length = 0;
        read_up_to(&mut reader, |line| {
            length =
                line.strip_prefix("content-length:").and_then(|it| it.trim().parse().ok()).unwrap_or(length);
            line == "\r\n"
        })?;
        reader.read_exact(&mut vec![0; length])?;
        let start = json!({"type": "message_start", "message": {"model": "claude-opus-5-6", "usage": {"input_tokens": 1}}});
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
        (&client).write_all((head.to_owned() + &chunk(start)).as_bytes())?;
        for _ in 0..DELTAS {
            thread::sleep(PAUSE);
            (&client).write_all(
                chunk(json!({"type": "content_block_delta", "delta": {"text": "A few words."}})).as_bytes(),
            )?;
        }
        let usage = chunk(
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 40}}),
        );
        (&client).write_all((usage + &chunk(json!({"type": "message_stop"})) + "0\r\n\r\n").as_bytes())?;
    }
}
