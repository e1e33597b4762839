//! This binary inside a trial's sandbox. It starts each phase when it is told to, and reports on it.
//!
//! The phases share its user, but can neither trace it nor reach its streams, so they cannot report in its name.

mod changes;
mod phase;
mod relay;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use self::changes::Snapshot;
use self::phase::Phase;
use self::relay::Relay;
use super::protocol::{self, CHUNK, Event, Order, Role, Sender};
use crate::sandbox::error::{During, Error};

pub const STAGE: &str = "__sandbox-trial";

/// Where it finds itself in the sandbox.
pub const DIR: &str = "/.sandbox/trial";
pub const PROGRAM: &str = "auditdeck";

/// How long a server may stay busy after the step before the trial goes on.
const WHILE_BUSY: Duration = Duration::from_millis(250);
/// How long a server gets to die, after a step that failed or a connection that broke.
const AFTER_TROUBLE: Duration = Duration::from_millis(300);
/// A sanitizer may need seconds to find the names in its report.
const WHILE_REPORTING: Duration = Duration::from_secs(15);

pub fn main() -> Result<(), Error> {
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)
        .during("refuse tracing")?;
    let events = Sender::new(File::from(io::stdout().as_fd().try_clone_to_owned().during("start")?));
    let mut runner = Runner { events, phases: HashMap::new(), relay: None, snapshot: Snapshot::default() };
    let mut orders = BufReader::with_capacity(2 * CHUNK, io::stdin());
    runner.events.send(&Event::Ready, &[]);
    // The trial is over when the orders end, and everything in the sandbox ends with us.
    while let Ok((order, bytes)) = protocol::receive(&mut orders) {
        runner.follow(order, bytes)?;
    }
    Ok(())
}

struct Runner {
    events: Sender,
    phases: HashMap<Role, Arc<Phase>>,
    relay: Option<Relay>,
    snapshot: Snapshot,
}

impl Runner {
    fn follow(&mut self, order: Order, bytes: Vec<u8>) -> Result<(), Error> {
        let server = self.phases.get(&Role::Serve).cloned();
        match order {
            Order::Remove(paths) => {
                for path in paths {
                    match fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)) {
                        Err(error)
                            if !matches!(
                                error.kind(),
                                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                            ) =>
                        {
                            return Err(error).during(&format!("remove {}", path.display()));
                        }
                        _ => {}
                    }
                }
            }
            Order::Start { role, command, variables, memory } => {
                let phase = Phase::start(role, &command, variables, memory, &self.events);
                self.phases.insert(role, phase.during("start a command")?);
            }
            Order::Kill(role) => self.phases.get(&role).into_iter().for_each(|phase| phase.kill()),
            Order::AwaitPort { port, within } => {
                let opened = await_port(port, within, server.as_deref());
                if opened.is_ok() {
                    self.relay = Some(Relay::connecting_to(port, &self.events).during("start the relay")?);
                }
                answer(&self.events, opened);
            }
            Order::Listen(port) => {
                let listening = Relay::listening_on(port, &self.events);
                answer(&self.events, listening.map(|relay| self.relay = Some(relay)));
            }
            Order::Flush => match &self.relay {
                Some(relay) => relay.flush(),
                None => answer(&self.events, Ok(())),
            },
            Order::Settle { has_step_failed } => {
                let (events, trouble) = (self.events.clone(), self.relay.as_ref().map(Relay::trouble));
                let is_troubled = move || has_step_failed || trouble.as_ref().is_some_and(|seen| seen());
                // Meanwhile the last of the step's data may still arrive.
                thread::spawn(move || {
                    server.inspect(|server| settle(server, is_troubled));
                    answer(&events, Ok(()));
                });
            }
            Order::Remember => answer(&self.events, Snapshot::take().map(|it| self.snapshot = it)),
            Order::SendChanges => answer(&self.events, self.snapshot.send_changes(&self.events)),
            Order::Link(link) => self.relay.iter().for_each(|relay| relay.pass(link, bytes.clone())),
        }
        Ok(())
    }
}

fn answer(events: &Sender, result: io::Result<()>) {
    events.send(&result.map_or_else(|error| Event::Failed(error.to_string()), |()| Event::Done), &[]);
}

fn await_port(port: u16, within: Duration, server: Option<&Phase>) -> io::Result<()> {
    let start = Instant::now();
    loop {
        let is_last_try = server.is_none_or(Phase::has_ended) || start.elapsed() > within;
        // A socket that is given this very port as its own connects to itself.
        let is_real = |stream: &TcpStream| stream.local_addr().is_ok_and(|own| own.port() != port);
        let mut tries =
            relay::loopback(port).into_iter().map(|it| TcpStream::connect_timeout(&it, WHILE_BUSY));
        if tries.any(|stream| stream.is_ok_and(|it| is_real(&it))) {
            return Ok(());
        }
        if is_last_try {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        thread::sleep((start.elapsed() / 50).clamp(Duration::from_millis(1), Duration::from_millis(20)));
    }
}

/// Returns at once if the server is idle and nothing suggests that it is dying.
fn settle(server: &Phase, is_troubled: impl Fn() -> bool) {
    let start = Instant::now();
    while !server.has_ended() {
        let is_reporting = server.is_reporting();
        let patience = match () {
            () if is_reporting => WHILE_REPORTING,
            () if is_troubled() => AFTER_TROUBLE,
            () if server.is_busy() => WHILE_BUSY,
            () => Duration::ZERO,
        };
        if start.elapsed() >= patience {
            break;
        }
        thread::sleep(Duration::from_millis(2));
    }
    server.drain();
}
