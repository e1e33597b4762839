//! The process that owns one launch: it starts the backend, enforces the deadline, and cleans up.
//!
//! Its standard streams are the command's. When its socket to the caller closes, for any reason, it ends everything.

use std::io::Read;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Instant;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::Outcome;
use crate::base::log;
use crate::sandbox::backend::{Event, Findings, Plan, Session};
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::{ipc, process};
use crate::sandbox::scratch::archive::Inputs;
use crate::sandbox::scratch::host_copy::HostCopy;
use crate::sandbox::scratch::input::InputDir;
use crate::sandbox::scratch::promote::Promotion;
use crate::sandbox::types::{Control, Size, Status};

pub const STAGE: &str = "__sandbox-supervisor";

pub fn main() -> Result<(), Error> {
    let channel = process::inherited_channel()?;
    process::close_descriptors_on_exec().during("list the open descriptors")?;
    let plan: Plan = ipc::receive(&channel).during("read the plan")?;
    restore_signals();
    // Its standard error belongs to the command.
    log::start(log::Options { verbose: false, to_file: true, to_stderr: false });
    let (sender, events) = mpsc::channel();
    let mut signals =
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM]).during("watch signals")?;
    let mut caller = channel.try_clone().during("watch the caller")?;
    let (on_signal, on_close) = (sender.clone(), sender.clone());
    thread::spawn(move || signals.forever().try_for_each(|_| on_signal.send(Event::Stop)));
    thread::spawn(move || {
        if caller.read_exact(&mut [0]).is_ok() {
            let _ = on_close.send(Event::Terminate);
            let _ = std::io::copy(&mut caller, &mut std::io::sink());
        }
        on_close.send(Event::Stop)
    });
    // After `kill -9` of the caller, nobody reads the report.
    let _ = ipc::send(&channel, &supervise(plan, sender, &events));
    Ok(())
}

/// An ignored signal is inherited, and under `nohup` or `&` would make the command ignore Ctrl-C.
#[expect(unsafe_code, reason = "no safe call resets a signal's action")]
fn restore_signals() {
    for signal in (1..32).filter(|signal| *signal != libc::SIGPIPE) {
        // SAFETY: the default action is always valid, and this process relies on no handler yet.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

fn supervise(mut plan: Plan, sender: Sender<Event>, events: &Receiver<Event>) -> Result<Outcome, Error> {
    let Plan { view, limits, .. } = &plan;
    let room = Size(if view.space.source.is_some() { limits.disk.0 / 2 } else { limits.disk.0 });
    let inputs = Inputs {
        scratch: plan.scratch_input.as_deref().map(|dir| InputDir::for_scratch(dir, room)).transpose()?,
        overlay: plan
            .overlay_input
            .as_deref()
            .map(|dir| InputDir::for_source(dir, view, room))
            .transpose()?,
    };
    let prepare = |keep| Promotion::prepare(keep, view, limits, inputs.scratch.as_ref());
    let mut promotion = plan.keep.as_ref().map(prepare).transpose()?;
    let host_copy = HostCopy::make(view).during("copy the target")?;
    if let Some(copy) = &host_copy {
        plan.view.bind_copy(&copy.path())?;
    }
    let plan = &plan;
    let mut session = plan.backend.open(plan, &inputs)?;

    let start = Instant::now();
    let ending = if events.try_recv().is_ok() {
        Ending { status: Some(Status::KILLED), timed_out: false, stopped: true }
    } else {
        session.run(plan, sender)?;
        await_end(&mut *session, plan, events)
    };
    let elapsed = start.elapsed();

    let findings = session.finish(promotion.as_mut());
    drop(session);
    let went_away = ending.status.is_none() || findings.is_none();
    let Findings { mut limits_reached, changes } = findings.unwrap_or_default();
    let status = ending.status.unwrap_or(Status::KILLED);
    for (signal, limit) in [(libc::SIGXFSZ, Control::FileSize), (libc::SIGXCPU, Control::Cpu)] {
        if status.code() == Status::Signalled(signal as u8).code() {
            limits_reached.insert(0, limit);
        }
    }
    if ending.timed_out {
        limits_reached.insert(0, Control::WallClock);
    }
    let has_failed = ending.timed_out || (status.code() != 0 && !ending.stopped);
    let ended_by = limits_reached.first().copied().filter(|_| has_failed);
    if went_away && ended_by.is_none() && !ending.stopped {
        return Err(Error::Broken("the sandbox went away while the command was running".into()));
    }
    let (promoted, refused) = promotion.map(Promotion::results).unwrap_or_default();
    Ok(Outcome {
        status,
        ended_by,
        limits_reached,
        stopped: ending.stopped,
        elapsed,
        promoted,
        refused,
        changes,
    })
}

struct Ending {
    status: Option<Status>,
    timed_out: bool,
    stopped: bool,
}

fn await_end(session: &mut dyn Session, plan: &Plan, events: &Receiver<Event>) -> Ending {
    let mut event = events.recv_timeout(plan.limits.wall_clock.duration());
    let timed_out = matches!(event, Err(RecvTimeoutError::Timeout));
    let was_terminated = matches!(event, Ok(Event::Terminate));
    if timed_out || was_terminated {
        session.terminate();
        event = events.recv_timeout(plan.grace);
    }
    let stopped = was_terminated || matches!(event, Ok(Event::Stop));
    let status = if let Ok(Event::Ended(status)) = event { status } else { Some(Status::KILLED) };
    Ending { status, timed_out, stopped }
}
