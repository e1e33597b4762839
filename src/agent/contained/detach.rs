//! Starts a supervisor that outlives its caller and the caller's terminal, and gives it orders.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, bail};

use super::control::Order;
use super::directory::Directory;
use super::status::{State, Status};
use super::supervisor::{JudgeDrafts, Screen, supervise};
use crate::agent::gateway::Caps;
use crate::base::log;
use crate::sandbox::{self, Attachment};

const STAGE: &str = "__audit-supervisor";
/// These follow the directory if the supervisor's standard input is a terminal for the agent.
const WITH_SCREEN: &str = "screen";
const TO_SIGN_IN: &str = "sign-in";

const POLL: Duration = Duration::from_millis(50);

/// Is the supervisor, if `argument` names it. Its one line of output is null once the agent runs, or else the error.
pub fn run_stage(argument: &OsStr, judge: JudgeDrafts) -> Option<ExitCode> {
    let directory = Directory(env::args_os().nth(2).filter(|_| argument == STAGE)?.into());
    log::start(log::Options { verbose: false, to_file: true, to_stderr: false });
    let mut caller = Some(io::stdout());
    let mut answer = |error: Option<String>| {
        let _ = caller.take().map(|mut caller| writeln!(caller, "{}", serde_json::json!(error)));
    };
    let mut run = || {
        let terminal = || io::stdin().as_fd().try_clone_to_owned();
        let screen = match env::args_os().nth(3) {
            Some(word) if word == WITH_SCREEN => Screen::Agent(terminal()?),
            Some(word) if word == TO_SIGN_IN => Screen::SignIn(terminal()?),
            _ => Screen::None,
        };
        supervise(&directory, screen, judge, |_| answer(None))
    };
    let error = run().err().map(|error| format!("{error:#}"));
    let code = ExitCode::from(u8::from(error.is_some()));
    answer(error);
    Some(code)
}

impl Directory {
    /// Starts the agent in the background, or starts it again. If it is running, only the caps change.
    pub fn resume(&self, caps: Caps) -> anyhow::Result<Status> {
        if !self.set_caps(caps)? {
            let mut supervisor = self.detach(Screen::None)?;
            thread::spawn(move || supervisor.wait());
        }
        self.status()
    }

    /// A cap that is `None` stays as it is. Returns whether a supervisor is at work.
    pub fn set_caps(&self, caps: Caps) -> anyhow::Result<bool> {
        let mut job = self.job()?;
        let max_tokens = caps.max_tokens.or(job.caps.max_tokens);
        job.caps = Caps { max_cost: caps.max_cost.or(job.caps.max_cost), max_tokens };
        self.store_job(&job)?;
        Ok(self.send(Order::GoOn(job.caps))?.is_some())
    }

    /// Returns once the agent runs, or once it is clear that it need not.
    pub fn detach(&self, screen: Screen) -> anyhow::Result<Child> {
        let mut command = Command::new(sandbox::own_binary()?);
        command.arg0("auditdeck").arg(STAGE).arg(&self.0).current_dir("/");
        match screen {
            Screen::None => command.stdin(Stdio::null()),
            Screen::Agent(terminal) => command.arg(WITH_SCREEN).stdin(terminal),
            Screen::SignIn(terminal) => command.arg(TO_SIGN_IN).stdin(terminal),
        };
        // An inherited pipe would keep an SSH connection open.
        sandbox::close_descriptors_on_exec()?;
        sandbox::in_new_session(command.stdout(Stdio::piped()).stderr(Stdio::null()), Attachment::Pipes);
        let mut supervisor = command.spawn().context("cannot start the audit's supervisor")?;
        let line = supervisor.stdout.take().and_then(|output| BufReader::new(output).lines().next()?.ok());
        let error = match serde_json::from_str::<Option<String>>(&line.unwrap_or_default()) {
            Ok(None) => return Ok(supervisor),
            Ok(Some(error)) => error,
            Err(_) => "the audit's supervisor ended without a word".into(),
        };
        supervisor.wait()?;
        bail!(error)
    }

    /// Returns once the agent and the supervisor have ended.
    pub fn stop(&self) -> anyhow::Result<Status> {
        self.send(Order::Stop)?;
        self.wait(|_| {})
    }

    /// Returns once there is no supervisor.
    pub fn wait(&self, mut on_status: impl FnMut(&Status)) -> anyhow::Result<Status> {
        loop {
            let status = self.status()?;
            if status.supervisor.is_none() && status.state != State::Running {
                return Ok(status);
            }
            on_status(&status);
            thread::sleep(POLL);
        }
    }
}
