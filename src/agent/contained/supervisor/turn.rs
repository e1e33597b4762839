//! One turn: the agent's process from its start to its end.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::thread;
use std::time::Duration;

use anyhow::{Context, ensure};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::Supervisor;
use super::events::{Event, Trouble};
use crate::agent::contained::ending::{AT_CAP, Facts};
use crate::agent::contained::messages::{self, Message};
use crate::agent::contained::status::State;
use crate::agent::contained::{layout, output, spending};
use crate::agent::gateway::Level;
use crate::agent::launcher::Start;
use crate::audit::run::metadata::RunState;
use crate::sandbox::{Launch, Outcome, Running, Sandbox, Streams};

pub const TICK: Duration = Duration::from_millis(100);
/// How long an agent has to end by itself after a refusal at the cap. With a screen, it never does.
const CAP_GRACE: Duration = Duration::from_secs(5);
/// The kernel takes no longer argument.
const MAX_ARGUMENT_BYTES: usize = (128 << 10) - 1;

pub fn terminal_streams(terminal: &OwnedFd) -> io::Result<Streams> {
    Streams::terminal(terminal.try_clone()?, "xterm-256color")
}

pub fn has_hung_up(terminal: &OwnedFd) -> bool {
    let mut polled = [PollFd::new(terminal, PollFlags::empty())];
    rustix::event::poll(&mut polled, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}

impl Supervisor<'_> {
    /// `None` if the agent is to be started again at once, with another message or without its screen.
    pub(super) fn take_turn(
        &mut self,
        container: &Sandbox,
        message: Message,
        terminal: Option<&OwnedFd>,
    ) -> anyhow::Result<Option<Facts>> {
        let (agent, has_screen) = (self.job.agent, terminal.is_some());
        let resumes = spending::has_conversation(&self.job, self.directory);
        let prompt = messages::prompt(&self.job, message, resumes);
        let mut arguments =
            agent.launcher().arguments(&Start { model: self.job.model.as_deref(), has_screen, resumes });
        self.trouble = Trouble::default();
        tracing::info!(?message, resumes, has_screen, "starting the agent");

        let (streams, readers) = match terminal {
            Some(terminal) => {
                ensure!(prompt.len() <= MAX_ARGUMENT_BYTES, "the request is too long for --interactive");
                arguments.push(prompt);
                (terminal_streams(terminal)?, None)
            }
            // A request names unfixed flaws, and any user of the machine can read a command line.
            None => {
                let (streams, mut pipes) = Streams::pipes()?;
                let sender = self.sender.clone();
                thread::spawn(move || pipes.stdin.write_all(prompt.as_bytes()));
                let hear = move |said| drop(sender.send(Event::Said(said)));
                let events = thread::spawn(move || output::read_events(agent, pipes.stdout, hear));
                (streams, Some((events, thread::spawn(move || output::last_line(pipes.stderr?)))))
            }
        };
        let running = self.launch(container, arguments, streams)?;
        let (outcome, is_restarted) = self.watch(running, terminal)?;
        let complaint = readers.and_then(|(events, errors)| events.join().and(errors.join()).ok()?);
        while let Ok(event) = self.events.try_recv() {
            self.handle(event);
        }
        self.read_meter();
        self.read_transcripts();
        self.look_at_disks();

        let Trouble { interruption, limit, upstream, error, .. } = std::mem::take(&mut self.trouble);
        // An agent that ends by itself just past three quarters still gets to finish.
        let run = self.run_state();
        let is_owed_message =
            self.has_message() && run.is_some_and(|state| !state.has_ended()) && limit.is_none();
        if interruption.is_none() && (is_restarted || is_owed_message || terminal.is_some_and(has_hung_up)) {
            return Ok(None);
        }
        Ok(Some(Facts {
            exit: outcome.status,
            ended_by: outcome.ended_by,
            run,
            has_report: self.has_report(),
            interruption,
            is_at_cap: self.level() == Level::Reached,
            is_finishing: self.status.is_finishing,
            has_screen,
            limit,
            upstream,
            error: error.or(complaint),
        }))
    }

    pub(super) fn launch(
        &self,
        container: &Sandbox,
        arguments: Vec<String>,
        streams: Streams,
    ) -> anyhow::Result<Running> {
        let program = self.job.program.as_deref().context("the job names no program")?;
        let program = layout::program(self.job.agent, program)?.1.into();
        let command = [program].into_iter().chain(arguments.into_iter().map(Into::into)).collect();
        Ok(container.launch(Launch { command, ..Launch::default() }, streams)?)
    }

    /// Returns once the agent has ended, and says whether it was ended only to be started again.
    pub(super) fn watch(
        &mut self,
        running: Running,
        terminal: Option<&OwnedFd>,
    ) -> anyhow::Result<(Outcome, bool)> {
        let (stopper, sender) = (running.stopper(), self.sender.clone());
        thread::spawn(move || drop(sender.send(Event::Ended(running.wait()))));
        let (mut is_ending, mut is_restarted) = (false, false);
        loop {
            self.publish();
            if !is_ending {
                self.enforce_cap();
                is_restarted = terminal.is_some_and(has_hung_up) || self.is_ready_for_message();
                is_ending = is_restarted || self.trouble.interruption.is_some();
                if is_ending {
                    // Nothing more is paid for while it ends.
                    self.servers.gateway.iter().for_each(|gateway| gateway.hold());
                    stopper.terminate();
                }
            }
            match self.events.recv_timeout(TICK) {
                Ok(Event::Ended(outcome)) => return Ok((outcome?, is_restarted)),
                Ok(event) => self.handle(event),
                Err(_) => {}
            }
        }
    }

    fn enforce_cap(&mut self) {
        let is_quiet = self.servers.gateway.as_ref().is_none_or(|gateway| gateway.traffic().open == 0);
        if is_quiet && self.trouble.refused_at_cap.is_some_and(|time| time.elapsed() > CAP_GRACE) {
            self.interrupt(State::Capped, AT_CAP.into());
        }
    }

    /// Whether what the agent was last told no longer fits what it has spent.
    fn has_message(&self) -> bool {
        match self.level() {
            Level::Below => self.status.is_finishing,
            Level::ThreeQuarters => !self.status.is_finishing,
            Level::Reached => false,
        }
    }

    /// An agent is stopped for a message only between responses, and once it has acted on the last one, so nothing
    /// that was paid for is lost.
    fn is_ready_for_message(&mut self) -> bool {
        let Some(gateway) = &self.servers.gateway else {
            return self.has_message() && !self.skips_message();
        };
        // In this order, the total includes whichever response made the gateway hold requests.
        let traffic = gateway.traffic();
        self.status.spent = gateway.spent();
        if !self.has_message() {
            if traffic.held > 0 {
                gateway.release();
            }
            return false;
        }
        gateway.hold();
        traffic.open == 0 && traffic.held > 0 && !self.skips_message()
    }

    /// An agent whose run has ended is finishing already.
    fn skips_message(&mut self) -> bool {
        let has_ended = self.run_state().is_some_and(RunState::has_ended);
        self.status.is_finishing ^= has_ended;
        has_ended
    }
}
