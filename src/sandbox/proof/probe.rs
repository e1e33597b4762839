//! Launches the probe scripts, collects what they report, and inspects them from the host while they run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::base::text;
use crate::sandbox::backend::Plan;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::cgroup::{self, CgroupLimits};
use crate::sandbox::host::process::TIMEOUT;
use crate::sandbox::host::unique_token;
use crate::sandbox::launch::{Launch, Running, Sandbox};
use crate::sandbox::types::{Attachment, Control, Seconds, Streams};

const MAX_OUTPUT: u64 = 8 << 20;

/// The lines that the probe printed, by their first word.
#[derive(Default)]
pub struct Facts(BTreeMap<String, Vec<String>>);

impl Facts {
    pub fn all<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.get(word).into_iter().flatten().map(String::as_str)
    }

    pub fn one<'a>(&'a self, word: &'a str) -> Option<&'a str> {
        self.all(word).next().filter(|rest| !rest.is_empty())
    }

    pub fn has(&self, word: &str) -> bool {
        self.all(word).next().is_some()
    }

    /// The rest of the first such line that starts with `label`.
    pub fn labelled<'a>(&'a self, word: &'a str, label: &str) -> Option<&'a str> {
        self.all(word).find_map(|line| line.strip_prefix(label)).map(str::trim)
    }
}

/// Everything that was seen of one probe.
pub struct ProbeResult {
    pub plan: Plan,
    pub inside: Facts,
    /// `None` where the probe ran on another kernel, or one that hides processes.
    pub outside: Option<Outside>,
    pub reached_listener: bool,
    /// The directories of the host in which a file that the probe wrote has appeared.
    pub written_on_host: Vec<String>,
}

pub struct Outside {
    /// Real, effective, saved and file system.
    pub users: Vec<u32>,
    pub in_force: CgroupLimits,
}

/// Runs the two probes side by side. `preamble` is a script that runs before the main probe's own.
pub fn run_both(sandbox: &Sandbox, preamble: &str) -> Result<(ProbeResult, Deadline), Error> {
    let (result, deadline) = std::thread::scope(|scope| {
        let deadline = scope.spawn(|| test_deadline(sandbox));
        (observe(sandbox, preamble), deadline.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    Ok((result?, deadline?))
}

fn observe(sandbox: &Sandbox, preamble: &str) -> Result<ProbeResult, Error> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).during("open the check's listener")?;
    listener.set_nonblocking(true).during("open the check's listener")?;
    let port = listener.local_addr().during("open the check's listener")?.port().to_string();
    let host_file =
        tempfile::NamedTempFile::with_prefix("auditdeck-check-").during("make a temporary file")?;
    let _ = host_file.as_file().set_permissions(Permissions::from_mode(0o644));

    let mut probe = Probe::start(sandbox, &[preamble, include_str!("probe.sh")].concat(), |plan| {
        let canary = format!("AUDITDECK_CANARY_{}", unique_token());
        plan.command.extend([port.into(), host_file.path().into(), OsString::from(&canary)]);
        let layers = || plan.view.layered.iter().flat_map(|dir| &dir.layers);
        let devices: Vec<_> = layers().map(|layer| layer.identity.0.to_string()).collect();
        let places = plan.view.layered.iter().filter(|dir| dir.writable).map(|dir| dir.inside.clone().into());
        plan.command.extend([devices.join(" ").into()].into_iter().chain(places).chain(["--".into()]));
        plan.command.extend(plan.view.masked_files.iter().chain(&plan.view.masked_dirs).map(OsString::from));
        plan.canary = Some(canary);
        // A short configured limit is for the user's command. This one has its own bound.
        plan.limits.wall_clock = plan.limits.wall_clock.max(Seconds(TIMEOUT.as_secs()));
    })?;
    let output = &mut probe.output;
    output.read(Instant::now() + TIMEOUT, Some("end"));
    let outside = output.facts.one("pid").and_then(|pid| look_from_outside(&output.token, pid));
    let layers = probe.plan.view.layered.iter().flat_map(|dir| &dir.layers).map(|layer| &layer.source);
    let written_on_host =
        layers.filter(|dir| dir.join(&output.token).exists()).map(|dir| text::path(dir)).collect();
    let _ = probe.input.write_all(b"\n");
    if !output.facts.has("end") {
        probe.running.stopper().stop();
    }
    let outcome = probe.running.wait()?;
    if !output.facts.has("end") {
        let noise = text::one_line(&text::shorten(output.noise.trim(), 400)).into_owned();
        let limit = outcome.ended_by.map(|limit| format!(" at the {limit} limit")).unwrap_or_default();
        return Err(Error::Unavailable(format!(
            "the probe, which needs `sh` and the basic tools, ended with status {}{limit}: {}",
            outcome.status.code(),
            if noise.is_empty() { "it printed nothing" } else { &noise },
        )));
    }
    // Only an empty queue shows that the probe did not get through.
    let reached_listener = match listener.accept() {
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => false,
        accepted => accepted.map(|_| true).during("ask the check's listener")?,
    };
    Ok(ProbeResult {
        plan: probe.plan,
        inside: probe.output.facts,
        outside,
        reached_listener,
        written_on_host,
    })
}

/// What became of a probe that ran past its time limit.
pub enum Deadline {
    Held(Seconds),
    Outlived(Seconds),
    NeverStarted,
}

fn test_deadline(sandbox: &Sandbox) -> Result<Deadline, Error> {
    // On a busy machine an engine can need more than a second just to start the probe.
    for limit in [Seconds(1), Seconds(5), Seconds(20)] {
        let (stay, start) = (limit.0 + 12, Instant::now());
        let mut probe = Probe::start(sandbox, include_str!("deadline.sh"), |plan| {
            plan.command.push(stay.to_string().into());
            (plan.limits.wall_clock, plan.grace) = (limit, Duration::from_secs(6));
        })?;
        let was_in_time = probe.output.read(start + limit.duration(), Some("started"));
        let outcome = probe.running.wait()?;
        // Whatever is still alive either holds the output open or shows among the host's processes.
        let output = &mut probe.output;
        let is_closed = output.read(Instant::now() + Duration::from_secs(2), None);
        let is_left =
            !is_closed || output.facts.has("survived") || processes_with(&output.token).next().is_some();
        match (output.facts.has("started"), outcome.ended_by) {
            (true, Some(Control::WallClock)) if !is_left => return Ok(Deadline::Held(limit)),
            (true, _) if was_in_time => return Ok(Deadline::Outlived(limit)),
            (_, Some(Control::WallClock)) => {}
            _ => break,
        }
    }
    Ok(Deadline::NeverStarted)
}

struct Probe {
    plan: Plan,
    running: Running,
    input: Box<dyn Write>,
    output: Output,
}

struct Output {
    token: String,
    lines: Receiver<Vec<u8>>,
    facts: Facts,
    /// What the backend itself printed.
    noise: String,
}

impl Probe {
    fn start(sandbox: &Sandbox, script: &str, adjust: impl FnOnce(&mut Plan)) -> Result<Self, Error> {
        let (streams, input, output) = connect(sandbox.attachment).during("open the probe's streams")?;
        let token = unique_token();
        let script = [include_str!("own-tools.sh"), script].concat();
        let command = ["/bin/sh", "-c", &script, "probe", &token].map(OsString::from).into();
        let mut plan = sandbox.plan(Launch { command, ..Launch::default() }, &streams)?;
        plan.lists_changes = false;
        adjust(&mut plan);
        let running = Running::start(&plan, streams)?;
        let (sender, lines) = mpsc::channel();
        let output = BufReader::new(output.take(MAX_OUTPUT)).split(b'\n');
        std::thread::spawn(move || output.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let output = Output { token, lines, facts: Facts::default(), noise: String::new() };
        Ok(Self { plan, running, input, output })
    }
}

impl Output {
    /// Reads up to `word`, or until the stream closes. False if neither came in time.
    fn read(&mut self, deadline: Instant, word: Option<&str>) -> bool {
        while !word.is_some_and(|word| self.facts.has(word)) {
            let line = match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) => String::from_utf8_lossy(&line).trim_end_matches('\r').to_owned(),
                Err(error) => return error == RecvTimeoutError::Disconnected,
            };
            match line.split_once(&format!("{} ", self.token)) {
                Some((_, fact)) => {
                    let (word, rest) = fact.split_once(' ').unwrap_or((fact, ""));
                    self.facts.0.entry(word.to_owned()).or_default().push(rest.to_owned());
                }
                None => self.noise += &format!("{line} "),
            }
        }
        true
    }
}

type Connection = (Streams, Box<dyn Write>, Box<dyn Read + Send>);

fn connect(attachment: Attachment) -> std::io::Result<Connection> {
    Ok(match attachment {
        Attachment::Pipes => {
            let (streams, pipes) = Streams::merged_pipes()?;
            (streams, Box::new(pipes.stdin), Box::new(pipes.stdout))
        }
        Attachment::Terminal => {
            let (master, slave) = crate::base::pty::open_pty()?;
            (Streams::terminal(slave, "dumb")?, Box::new(master.try_clone()?), Box::new(master))
        }
    })
}

/// Finds the probe among the host's processes by its token and by the id that it has inside.
fn look_from_outside(token: &str, inner_pid: &str) -> Option<Outside> {
    processes_with(token).find_map(|process| {
        let status = fs::read_to_string(Path::new("/proc").join(&process).join("status")).ok()?;
        let row = |label| Some(status.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace());
        row("NSpid:")?.next_back().filter(|pid| *pid == inner_pid)?;
        let users = row("Uid:")?.map(|user| user.parse().ok()).collect::<Option<_>>()?;
        Some(Outside { users, in_force: CgroupLimits::of(&cgroup::groups_of(&process)) })
    })
}

fn processes_with(token: &str) -> impl Iterator<Item = String> {
    let names =
        fs::read_dir("/proc").into_iter().flatten().flatten().flat_map(|it| it.file_name().into_string());
    names.filter(|name| name.parse::<u32>().is_ok()).filter(move |name| {
        let arguments = fs::read(format!("/proc/{name}/cmdline")).unwrap_or_default();
        arguments.split(|byte| *byte == 0).any(|argument| argument == token.as_bytes())
    })
}
