//! auditdeck's end of the conversation with the runners of one trial: it collects the phases, and passes
//! connections from one sandbox to the other.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{BufReader, PipeReader, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::cancel::Cancel;
use super::protocol::{self, CHUNK, Event, MAX_OUTPUT, Order, Role, Sender};
use super::report::Phase;
use crate::base::text;
use crate::sandbox::FAILURE_STATUS;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::process;
use crate::sandbox::launch::{Running, Stopper};
use crate::sandbox::types::{Control, Pipes, Size, Status};

/// How many events may wait, which bounds the memory that a flood of output takes.
const QUEUE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Target,
    Step,
}

/// An event, with the bytes that follow it.
type Received = (Event, Vec<u8>);

/// A runner has gone away, so the trial cannot go on. [`Session::finish`] says why.
pub struct Gone;

struct Launched {
    orders: Sender,
    running: Running,
    errors: JoinHandle<String>,
    is_ready: bool,
    _stopper: Arc<Stopper>,
}

struct Started {
    side: Side,
    at: Instant,
    phase: Phase,
    has_ended: bool,
    /// Its status would then be ours, and not its own.
    was_killed: bool,
}

pub struct Session<'a> {
    /// In the order of [`Side`].
    launches: Vec<Launched>,
    events: Receiver<(Side, Option<Received>)>,
    phases: HashMap<Role, Started>,
    answer: Option<Result<(), String>>,
    gone: Option<Side>,
    pub passed_memory: bool,
    pub deleted: Vec<OsString>,
    /// Takes the archive of a build's changes.
    pub archive: Option<Box<dyn Write + 'a>>,
}

/// What the sandboxes say of themselves.
pub struct Ending {
    pub phases: HashMap<Role, Phase>,
    pub limit: Option<Control>,
    pub failure: Option<String>,
}

impl Session<'_> {
    /// `launches` are in the order of [`Side`].
    pub fn new(launches: Vec<(Running, Pipes)>, cancel: &Cancel) -> Self {
        let (sender, events) = mpsc::sync_channel(QUEUE);
        let (mut launched, mut outputs) = (Vec::new(), Vec::new());
        for (running, Pipes { stdin, stdout, stderr }) in launches {
            let (stopper, errors) = (Arc::new(running.stopper()), process::read_in_background(stderr));
            cancel.cover(&stopper);
            launched.push(Launched {
                orders: Sender::new(stdin),
                running,
                errors,
                is_ready: false,
                _stopper: stopper,
            });
            outputs.push(stdout);
        }
        for ((side, other), output) in
            [(Side::Target, Side::Step), (Side::Step, Side::Target)].into_iter().zip(outputs)
        {
            let (sender, other) = (sender.clone(), launched.get(other as usize).map(|it| it.orders.clone()));
            thread::spawn(move || {
                listen(output, other, |event| drop(sender.send((side, Some(event)))));
                let _ = sender.send((side, None));
            });
        }
        let (phases, deleted) = (HashMap::new(), Vec::new());
        Self {
            launches: launched,
            events,
            phases,
            answer: None,
            gone: None,
            passed_memory: false,
            deleted,
            archive: None,
        }
    }

    pub fn await_runners(&mut self) -> Result<(), Gone> {
        self.wait(None, |it| it.launches.iter().all(|launch| launch.is_ready)).map(drop)
    }

    pub fn tell(&self, side: Side, order: &Order) {
        self.launches[side as usize].orders.send(order, &[]);
    }

    /// For an order that gets an answer.
    pub fn ask(&mut self, side: Side, order: &Order) -> Result<Result<(), String>, Gone> {
        self.tell(side, order);
        self.wait(None, |it| it.answer.is_some())?;
        self.answer.take().ok_or(Gone)
    }

    pub fn start(
        &mut self,
        side: Side,
        role: Role,
        command: &str,
        variables: Vec<(String, String)>,
        memory: Option<Size>,
    ) {
        let started = Started {
            side,
            at: Instant::now(),
            phase: Phase::default(),
            has_ended: false,
            was_killed: false,
        };
        self.phases.insert(role, started);
        self.tell(side, &Order::Start { role, command: command.to_owned(), variables, memory });
    }

    /// False if `within` passed first, or if something passed its memory.
    pub fn await_end(&mut self, role: Role, within: Option<Duration>) -> Result<bool, Gone> {
        let passed_earlier = self.passed_memory;
        self.wait(within, |it| it.has_ended(role) || it.passed_memory != passed_earlier)?;
        Ok(self.has_ended(role))
    }

    /// Returns once its output is complete.
    pub fn kill(&mut self, role: Role) -> Result<(), Gone> {
        let Some(started) = self.phases.get_mut(&role) else { return Ok(()) };
        started.was_killed |= !started.has_ended;
        let side = started.side;
        self.tell(side, &Order::Kill(role));
        self.wait(None, |it| it.has_ended(role)).map(drop)
    }

    fn has_ended(&self, role: Role) -> bool {
        self.phases.get(&role).is_none_or(|started| started.has_ended)
    }

    pub fn has_succeeded(&self, role: Role) -> bool {
        self.phases.get(&role).is_some_and(|started| started.phase.has_succeeded())
    }

    fn wait(&mut self, within: Option<Duration>, is_done: impl Fn(&Self) -> bool) -> Result<(), Gone> {
        let start = Instant::now();
        while !is_done(self) && self.gone.is_none() {
            let left = within.map_or(Duration::MAX, |within| within.saturating_sub(start.elapsed()));
            match self.events.recv_timeout(left) {
                Ok((side, Some((event, bytes)))) => self.record(side, event, &bytes),
                Ok((side, None)) => self.gone = Some(side),
                Err(RecvTimeoutError::Disconnected) => self.gone = Some(Side::Target),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if left.is_zero() {
                break;
            }
        }
        if self.gone.is_some() { Err(Gone) } else { Ok(()) }
    }

    /// A runner speaks only for the phases that it was given.
    fn record(&mut self, side: Side, event: Event, bytes: &[u8]) {
        let role = match event {
            Event::Output(role)
            | Event::Cut(role)
            | Event::PassedMemory(role)
            | Event::Ended { role, .. } => Some(role),
            _ => None,
        };
        match (event, role.and_then(|role| self.phases.get_mut(&role)).filter(|it| it.side == side)) {
            (Event::Ready, _) => self.launches[side as usize].is_ready = true,
            (Event::Done, _) => self.answer = Some(Ok(())),
            (Event::Failed(cause), _) => self.answer = Some(Err(cause)),
            (Event::Deleted(paths), _) => self.deleted = paths,
            // Whoever reads the archive sees that it is cut short.
            (Event::Archive, _) => drop(self.archive.take_if(|archive| archive.write_all(bytes).is_err())),
            (Event::Output(_), Some(Started { phase, .. })) if phase.output.len() < MAX_OUTPUT => {
                phase.output.extend(bytes);
            }
            (Event::Output(_) | Event::Cut(_), Some(started)) => started.phase.cut = true,
            (Event::PassedMemory(_), Some(started)) => {
                (started.was_killed, self.passed_memory) = (true, true)
            }
            (Event::Ended { status, elapsed, .. }, Some(started)) => {
                let is_own = !started.was_killed || status != Status::KILLED;
                (started.phase.status, started.phase.elapsed) = (is_own.then_some(status), elapsed);
                started.has_ended = true;
            }
            _ => {}
        }
    }

    /// Ends both sandboxes, and returns once nothing in them runs.
    pub fn finish(self) -> Result<Ending, Error> {
        let Self { launches, events, phases, gone, .. } = self;
        let finish = |(role, Started { at, mut phase, has_ended, .. })| {
            phase.elapsed = if has_ended { phase.elapsed } else { at.elapsed() };
            (role, phase)
        };
        let phases: HashMap<_, _> = phases.into_iter().map(finish).collect();
        drop(events);
        for (index, launch) in launches.iter().enumerate() {
            // The one that has gone ends by itself, and its status says why.
            if gone.is_none_or(|side| side as usize != index) {
                launch.running.stopper().stop();
            }
        }
        let mut ending = Ending { limit: phases.values().find_map(limit_of), phases, failure: None };
        let ended: Vec<_> =
            launches.into_iter().map(|it| (it.running.wait(), it.orders, it.errors, it.is_ready)).collect();
        for (index, (outcome, orders, errors, is_ready)) in ended.into_iter().enumerate() {
            orders.close();
            let (outcome, errors) =
                (outcome?, errors.join().map_err(|_| "it was lost").during("read an error")?);
            ending.limit = outcome.limits_reached.first().copied().or(ending.limit);
            if gone.is_some_and(|side| side as usize == index)
                && outcome.ended_by.is_none()
                && !outcome.stopped
            {
                ending.failure = Some(explain(outcome.status, &errors, is_ready)?);
            }
        }
        Ok(ending)
    }
}

/// Reads a runner's events until they end.
fn listen(output: PipeReader, other_side: Option<Sender>, deliver: impl Fn(Received)) {
    let mut output = BufReader::with_capacity(2 * CHUNK, output);
    while let Ok(received) = protocol::receive(&mut output) {
        match (received, &other_side) {
            ((Event::Link(link), bytes), Some(orders)) => orders.send(&Order::Link(link), &bytes),
            (received, _) => deliver(received),
        }
    }
}

/// The limits that end a process with a signal of their own.
fn limit_of(phase: &Phase) -> Option<Control> {
    let code = phase.status?.code();
    let limits = [(libc::SIGXFSZ, Control::FileSize), (libc::SIGXCPU, Control::Cpu)];
    limits
        .into_iter()
        .find(|(signal, _)| code == Status::Signalled(*signal as u8).code())
        .map(|(_, limit)| limit)
}

/// Why a runner ended that neither we nor a limit had ended. An error if the sandbox cannot run it at all.
fn explain(status: Status, errors: &str, was_ready: bool) -> Result<String, Error> {
    let errors = text::shorten(errors.strip_prefix("auditdeck: ").unwrap_or(errors), 5000);
    match status.code() {
        FAILURE_STATUS => Ok(errors.to_string()),
        code if was_ready => {
            Ok(format!("something in the sandbox ended auditdeck's own process there, with status {code}"))
        }
        code => Err(Error::Unavailable(format!(
            "auditdeck's own binary ended with status {code} in the sandbox; an image needs a glibc as new as this \
             machine's ({})",
            text::one_line(&errors)
        ))),
    }
}
