//! `sandbox run`: prove, launch, relay, and say how it ended.

use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;

use anyhow::Context;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

use super::capture::Capture;
use super::hints::Hints;
use super::relay::Relay;
use crate::base::text;
use crate::cli::output;
use crate::sandbox::{
    self, Attachment, Control, Error, FAILURE_STATUS, Freshness, Launch, Limits, Outcome, Proof, Settings,
    Status, Stopper, Streams, Warning,
};

pub fn run(
    settings: Result<Settings, Error>,
    launch: Result<Launch, Error>,
    attachment: Attachment,
) -> ExitCode {
    let status = || supervise(&settings?, launch?, attachment);
    exit_code(status())
}

/// Every failure of auditdeck's own exits 125, since any other status could be the command's.
pub fn exit_code(status: anyhow::Result<u8>) -> ExitCode {
    ExitCode::from(status.unwrap_or_else(|error| {
        output::notice(format_args!("{error:#}"));
        FAILURE_STATUS
    }))
}

fn supervise(settings: &Settings, launch: Launch, attachment: Attachment) -> anyhow::Result<u8> {
    settings.supports(&launch)?;
    let proven = sandbox::prove(settings, attachment, Freshness::CachedWithoutWarnings)?;
    let sandbox = proven.accept()?;
    let command: Vec<_> = launch.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let capture = Capture::default();
    let start = |streams| {
        let running = sandbox.launch(launch, streams)?;
        Ok((running.stopper(), running.warnings().to_vec(), move || running.wait()))
    };
    relay_until_exit(proven.proof(), Some(capture.clone()), start, |outcome| {
        let outcome = outcome?;
        report(&outcome, &proven.proof().limits);
        Hints { proof: proven.proof(), target: settings.target(), command: &command }
            .print(&outcome, &capture);
        // Status 0 would tell the caller that it has its evidence.
        Ok(match outcome.exit_code() {
            0 if !outcome.refused.is_empty() => FAILURE_STATUS,
            status => status,
        })
    })
}

enum Event<T> {
    Signal(i32),
    Ended(T),
    Drained,
}

/// Relays the streams of what `start` launches, and stops it at a signal. `start` also gives the way to
/// wait for it, and `conclude` turns what that returns into a status.
pub fn relay_until_exit<T: Send + 'static, Wait: FnOnce() -> T + Send + 'static>(
    proof: &Proof,
    capture: Option<Capture>,
    start: impl FnOnce(Streams) -> anyhow::Result<(Stopper, Vec<Warning>, Wait)>,
    conclude: impl FnOnce(T) -> anyhow::Result<u8>,
) -> anyhow::Result<u8> {
    let mut signals =
        Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH]).context("cannot watch signals")?;
    let (streams, mut relay) = Relay::open(proof.attachment).context("cannot open the command's streams")?;
    let (stopper, warnings, wait) = start(streams)?;
    let weaker: Vec<_> = proof.shortfalls().map(|control| control.name.to_string()).collect();
    if !weaker.is_empty() {
        output::notice(format_args!("warning: weaker or unevaluated limits: {}", weaker.join(", ")));
    }
    warnings.iter().for_each(|warning| output::notice(format_args!("warning: {warning}")));
    let (sender, events) = mpsc::channel();
    let (on_signal, on_end) = (sender.clone(), sender.clone());
    relay.start(capture, move || drop(sender.send(Event::Drained)));
    thread::spawn(move || signals.forever().try_for_each(|signal| on_signal.send(Event::Signal(signal))));
    thread::spawn(move || on_end.send(Event::Ended(wait())));

    let (mut interruption, mut is_drained, mut ending) = (None, false, None);
    let outcome = loop {
        match events.recv()? {
            Event::Signal(SIGWINCH) => relay.resize(),
            // The supervisor cleans up whether or not we wait for it.
            Event::Signal(signal) if interruption.is_some() => {
                return Ok(Status::Signalled(signal as u8).code());
            }
            Event::Signal(signal) => {
                interruption = Some(Status::Signalled(signal as u8));
                stopper.stop();
            }
            Event::Ended(outcome) => ending = Some(outcome),
            Event::Drained => is_drained = true,
        }
        // After a signal, output that nobody reads must not hold us up.
        if let Some(outcome) = ending.take_if(|_| is_drained || interruption.is_some()) {
            break outcome;
        }
    };
    drop(relay);
    let status = conclude(outcome)?;
    Ok(interruption.map_or(status, Status::code))
}

pub fn report(outcome: &Outcome, limits: &Limits) {
    for &limit in &outcome.limits_reached {
        let size = match limit {
            Control::Cpu => limits.cpu.to_string(),
            Control::Memory => limits.memory.to_string(),
            Control::Processes => limits.processes.to_string(),
            Control::FileSize => limits.file_size.to_string(),
            Control::Disk => limits.disk.to_string(),
            _ => limits.wall_clock.to_string(),
        };
        output::notice(match limit {
            _ if outcome.ended_by != Some(limit) => format!("the {limit} limit ({size}) was reached"),
            // These two make a call fail. They kill nothing.
            Control::Processes | Control::Disk => {
                format!("the command failed after reaching the {limit} limit ({size})")
            }
            _ => format!("the {limit} limit ({size}) ended the command"),
        });
    }
    for file in &outcome.promoted {
        let (name, size) = (text::one_line(&file.name), text::count(file.size as usize, "byte"));
        output::notice(format_args!("kept {name} ({size}, SHA-256 {})", file.sha256));
    }
    for file in &outcome.refused {
        output::notice(format_args!("refused to keep {}: {}", text::one_line(&file.name), file.reason));
    }
}
