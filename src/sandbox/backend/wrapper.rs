//! The operator's own wrapper, called as `WRAPPER TARGET CMD...`. auditdeck adds only the deadline.

use std::path::PathBuf;
use std::process::Child;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use super::{Event, Findings, Plan, Session, report_end};
use crate::base::text;
use crate::sandbox::error::Error;
use crate::sandbox::host::process;
use crate::sandbox::scratch::promote::Promotion;
use crate::sandbox::settings::{IMAGE_VARIABLE, NESTING_VARIABLE, Settings, serves_as_wrapper};
use crate::sandbox::types::DEFAULT_IMAGE;

pub fn program(settings: &Settings) -> Result<PathBuf, Error> {
    let program = settings.wrapper.clone().filter(|_| !serves_as_wrapper());
    program.ok_or_else(|| {
        Error::Settings("the wrapper calls auditdeck, which would call the wrapper again".into())
    })
}

#[derive(Default)]
pub struct Wrapper {
    child: Option<Child>,
    grace: Duration,
    terminated: bool,
}

impl Wrapper {
    fn signal(&self, signal: Signal) {
        if let Some(child) = &self.child {
            let _ = rustix::process::kill_process_group(Pid::from_child(child), signal);
        }
    }

    fn is_running(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        let end = |child| rustix::process::waitid(WaitId::Pid(Pid::from_child(child)), options);
        self.child.as_ref().is_some_and(|child| matches!(end(child), Ok(None)))
    }
}

impl Session for Wrapper {
    fn run(&mut self, plan: &Plan, events: Sender<Event>) -> Result<(), Error> {
        let mut command = plan.backend.command();
        command.args(plan.view.mounts.first().map(|target| &target.source)).args(&plan.command);
        command.env(NESTING_VARIABLE, "1").envs(plan.canary.iter().map(|name| (name, "1")));
        // Otherwise the wrapper keeps its own default.
        if plan.backend.image != DEFAULT_IMAGE {
            command.env(IMAGE_VARIABLE, &plan.backend.image);
        }
        process::in_new_session(&mut command, plan.attachment);
        let child = command.spawn().map_err(|error| {
            Error::Unavailable(format!("cannot start {}: {error}", text::path(&plan.backend.program)))
        })?;
        report_end(&child, events);
        (self.child, self.grace) = (Some(child), plan.grace);
        Ok(())
    }

    fn terminate(&mut self) {
        self.signal(Signal::TERM);
        self.terminated = true;
    }

    fn finish(&mut self, _: Option<&mut Promotion>) -> Option<Findings> {
        // An engine's client passes SIGTERM on to its container. SIGKILL alone would leave the container running.
        if !self.terminated && self.is_running() {
            self.terminate();
            let deadline = Instant::now() + self.grace;
            while self.is_running() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        self.signal(Signal::KILL);
        let _ = self.child.take().map(|mut child| child.wait());
        Some(Findings::default())
    }
}
