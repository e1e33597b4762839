//! The supervisor: it starts the agent, interrupts and resumes it, and records how the work stands.
//!
//! One thread decides everything. The servers, the agent's output, orders and signals reach it as [`Event`]s. Each
//! process that it starts ends when a socket to it closes, so none outlives it, however it ends.

mod drafts;
mod events;
mod turn;

use std::os::fd::OwnedFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use jiff::{SignedDuration, Timestamp};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

pub use self::drafts::JudgeDrafts;
use self::events::{Event, Trouble};
use super::control::{self, Order};
use super::directory::Directory;
use super::ending::{self, AT_CAP};
use super::job::{Credential, Job, Task};
use super::messages::Message;
use super::servers::Servers;
use super::spending::{self, Transcripts};
use super::status::{State, Status};
use crate::agent::gateway::Level;
use crate::audit::run::layout;
use crate::audit::run::metadata::RunState;
use crate::base::log::LogError;
use crate::sandbox::{self, Attachment, Sandbox};

/// How often the status is stored, and the disk and the transcripts are looked at.
const INTERVAL: Duration = Duration::from_secs(1);
/// The wait after a limit that does not say when it resets.
const UNKNOWN_RESET: SignedDuration = SignedDuration::from_mins(15);
/// Added to a limit's reset time, since clocks differ.
const RESET_MARGIN: SignedDuration = SignedDuration::from_secs(5);

/// The slave side of a PTY for the agent, if there is one.
pub enum Screen {
    None,
    /// For the agent's own screen. When the other side closes, the agent carries on without it.
    Agent(OwnedFd),
    /// Only to sign in with a subscription. The work does not start.
    SignIn(OwnedFd),
}

type Ending = (State, Option<String>);

struct Supervisor<'a> {
    directory: &'a Directory,
    job: Job,
    status: Status,
    /// What the control socket answers with.
    published: Arc<Mutex<Status>>,
    /// What is on the disk.
    stored: Option<Status>,
    on_status: &'a mut dyn FnMut(&Status),
    next_look: Instant,
    sender: Sender<Event>,
    events: Receiver<Event>,
    servers: Servers,
    /// Only where there is no gateway to meter the agent.
    transcripts: Option<Transcripts>,
    trouble: Trouble,
    /// By the operator.
    was_stopped: bool,
    /// How many responses had been cut when the gateway last reported its total.
    unfinished: u64,
}

/// Does the job in `directory`, and blocks until it has ended. `on_status` is called once the agent runs, and then
/// about every second. SIGINT and SIGTERM stop the job, and a hang-up does not. An error means that no agent could be
/// started.
pub fn supervise(
    directory: &Directory,
    screen: Screen,
    judge: JudgeDrafts,
    mut on_status: impl FnMut(&Status),
) -> anyhow::Result<Status> {
    let _lock = directory.lock()?;
    let job = directory.job()?;
    let earlier = directory.stored_status().or_log("read the earlier status");
    let mut status =
        Status { caps: job.caps, resumes_at: None, ..earlier.unwrap_or(Status::not_started(&job)) };
    if status.state == State::Complete {
        return Ok(status);
    }
    let key = job.require_credential()?;
    ensure!(
        matches!(screen, Screen::SignIn(_)) || !directory.needs_sign_in(&job),
        "{} is not signed in; run `auditdeck audit resume` in a terminal",
        job.agent
    );
    directory.make_reserve()?;

    let (sender, events) = mpsc::channel();
    let (on_event, on_failure) = (sender.clone(), sender.clone());
    let servers = Servers::start(
        &job,
        directory,
        key,
        move |event| drop(on_event.send(Event::Gateway(event))),
        move |failure| drop(on_failure.send(Event::Proxy(failure))),
    )?;
    (status.state, status.reason, status.supervisor) = (State::Running, None, Some(std::process::id()));
    status.spent = servers.gateway.as_ref().map_or(status.spent, |gateway| gateway.spent());
    let published = Arc::new(Mutex::new(status.clone()));
    let _control = listen(directory, published.clone(), sender.clone())?;
    let _signals = stop_on_signals(sender.clone())?;
    directory.store_status(&status)?;

    let mut supervisor = Supervisor {
        transcripts: (job.credential == Credential::Inside).then(|| Transcripts::new(&job, directory)),
        unfinished: status.spent.unfinished,
        directory,
        job,
        status,
        published,
        stored: None,
        on_status: &mut on_status,
        next_look: Instant::now(),
        sender,
        events,
        servers,
        trouble: Trouble::default(),
        was_stopped: false,
    };
    let ending = supervisor.work(screen).map(|ending| supervisor.judge_drafts(judge, ending));
    let (state, reason) = match &ending {
        Ok(ending) => ending.clone(),
        Err(error) => (State::Failed, Some(format!("{error:#}"))),
    };
    let status = supervisor.finish(state, reason);
    ending.map(|_| status)
}

fn listen(
    directory: &Directory,
    published: Arc<Mutex<Status>>,
    sender: Sender<Event>,
) -> std::io::Result<control::Server> {
    control::Server::start(directory.path(), move |order| {
        let mut status = published.lock().unwrap_or_else(PoisonError::into_inner);
        if let Order::GoOn(caps) = order {
            status.caps = caps;
        }
        if !matches!(order, Order::Report) {
            let _ = sender.send(Event::Order(order));
        }
        status.clone()
    })
}

/// The thread ends when the result is dropped.
fn stop_on_signals(sender: Sender<Event>) -> std::io::Result<impl Drop> {
    struct Closer(signal_hook::iterator::Handle);
    impl Drop for Closer {
        fn drop(&mut self) {
            self.0.close();
        }
    }
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let closer = Closer(signals.handle());
    thread::spawn(move || {
        for _ in signals.forever().filter(|signal| *signal != SIGHUP) {
            let _ = sender.send(Event::Order(Order::Stop));
        }
    });
    Ok(closer)
}

impl Supervisor<'_> {
    fn work(&mut self, screen: Screen) -> anyhow::Result<Ending> {
        let mut terminal = match screen {
            Screen::None => None,
            Screen::Agent(terminal) => Some(terminal),
            Screen::SignIn(terminal) => return self.sign_in(terminal),
        };
        self.read_transcripts();
        let mut container = None;
        loop {
            if self.run_state() == Some(RunState::Complete) && self.has_report() {
                return Ok((State::Complete, None));
            }
            let message = match self.level() {
                Level::Reached => return Ok((State::Capped, Some(AT_CAP.into()))),
                Level::ThreeQuarters => Message::Finish,
                Level::Below if self.status.is_finishing => Message::CapRaised,
                Level::Below => Message::CarryOn,
            };
            if terminal.take_if(|terminal| turn::has_hung_up(terminal)).is_some() {
                container = None;
            }
            let container = match &mut container {
                Some(container) => container,
                none => none.insert(self.prove(terminal.is_some())?),
            };
            self.look_at_disks();
            if let Some((state, reason)) = self.trouble.interruption.take() {
                return Ok((state, Some(reason)));
            }
            self.status.is_finishing = message == Message::Finish;
            let Some(facts) = self.take_turn(container, message, terminal.as_ref())? else { continue };
            let resets = facts.limit.as_ref().and_then(|limit| limit.resets);
            match ending::judge(facts) {
                (State::Limited, reason) if self.job.resume_after_limit => {
                    self.wait_for_reset(reason, resets)
                }
                ending => return Ok(ending),
            }
        }
    }

    /// A failed control refuses the start.
    fn prove(&mut self, has_screen: bool) -> anyhow::Result<Sandbox> {
        let attachment = if has_screen { Attachment::Terminal } else { Attachment::Pipes };
        let proof = self.servers.prove(&self.job, self.directory, attachment)?;
        // What the servers refused was the probe's doing.
        while let Ok(event) = self.events.try_recv() {
            if let Event::Order(_) = event {
                self.handle(event);
            }
        }
        Ok(proof.accept()?)
    }

    fn sign_in(&mut self, terminal: OwnedFd) -> anyhow::Result<Ending> {
        let container = self.prove(true)?;
        let arguments = self.job.agent.launcher().subscription().sign_in.iter().map(|word| word.to_string());
        let running = self.launch(&container, arguments.collect(), turn::terminal_streams(&terminal)?)?;
        if self.watch(running, Some(&terminal))?.0.status != sandbox::Status::Exited(0) {
            bail!("{} did not sign in", self.job.agent);
        }
        Ok((State::Stopped, Some("the agent has signed in, and has not been started".into())))
    }

    fn wait_for_reset(&mut self, reason: Option<String>, resets: Option<Timestamp>) {
        let now = Timestamp::now();
        let wait = resets.map_or(UNKNOWN_RESET, |time| time.duration_since(now).max(SignedDuration::ZERO));
        (self.status.state, self.status.reason) = (State::Limited, reason.map(Into::into));
        self.status.resumes_at = now.checked_add(wait.saturating_add(RESET_MARGIN)).ok();
        // An order ends the wait too.
        while self.status.resumes_at.is_some_and(|time| time > Timestamp::now()) {
            self.publish();
            if let Ok(event) = self.events.recv_timeout(INTERVAL) {
                self.handle(event);
            }
        }
        (self.status.state, self.status.reason, self.status.resumes_at) = (State::Running, None, None);
    }

    fn read_meter(&mut self) {
        self.status.spent =
            self.servers.gateway.as_ref().map_or(self.status.spent, |gateway| gateway.spent());
    }

    fn level(&self) -> Level {
        self.job.caps.level(&self.status.spent)
    }

    /// `None` if the job is not to write a run.
    fn run_state(&self) -> Option<RunState> {
        let state = || spending::load_run(&self.job.run).state().unwrap_or(RunState::Unknown);
        matches!(self.job.task, Task::Audit).then(state)
    }

    fn has_report(&self) -> bool {
        self.job.run.join(layout::REPORT).is_file()
    }

    /// Makes the status known, and does what is due once a second.
    fn publish(&mut self) {
        let is_due = Instant::now() >= self.next_look;
        self.read_meter();
        if is_due {
            self.look_at_disks();
            self.read_transcripts();
        }
        self.published.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&self.status);
        if is_due {
            if self.stored.as_ref() != Some(&self.status) {
                self.directory.store_status(&self.status).or_log("store the audit's status");
                self.stored = Some(self.status.clone());
            }
            (self.on_status)(&self.status);
            self.next_look = Instant::now() + INTERVAL;
        }
    }

    fn finish(self, state: State, reason: Option<String>) -> Status {
        let Self { directory, servers, mut status, .. } = self;
        directory.free_reserve();
        // The gateway records the responses that it has to cut.
        drop(servers);
        status.spent = directory.metered().or_log("read the meter").flatten().unwrap_or(status.spent);
        (status.state, status.reason) = (state, reason.map(Into::into));
        (status.supervisor, status.resumes_at) = (None, None);
        directory.store_status(&status).or_log("store the audit's status");
        tracing::info!(%state, run = %status.run.display(), "the agent's work has ended");
        status
    }
}
