//! `auditdeck shell`: any program in a pane that fills the terminal, behind the gate but not in the sandbox.

mod overlay;
mod program;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::process::{Child, ExitCode};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use crossterm::event::{Event, KeyCode, KeyEventKind};
use ratatui::layout::Rect;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use self::overlay::Overlay;
use self::program::Program;
use super::output;
use crate::base::signals::{self, StopSignals};
use crate::deck::config::Settings;
use crate::terminal::clipboard::Clipboard;
use crate::terminal::pane::{ClipboardMode, Counts, MouseOwner, Outcome, Pane};
use crate::terminal::tty::{self, Link, Terminal};

/// The least time between two frames.
const FRAME: Duration = Duration::from_millis(16);

#[derive(clap::Args)]
pub struct Arguments {
    /// What becomes of the program's clipboard writes: gesture, confirm or off
    ///
    /// gesture applies a write that follows a mouse selection in the program, and holds any other until
    /// you press Ctrl-]. confirm holds every write. off discards them. Without this flag,
    /// SANDBOX_CLIPBOARD decides, then the config. The default is gesture.
    #[arg(long, value_name = "MODE")]
    pub clipboard: Option<String>,

    #[command(flatten)]
    target: super::sandbox::TargetFlag,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

enum Ending {
    /// The program ended with this status, and its output is on the screen.
    Exited(u8),
    /// The user asked to leave.
    Left,
    Signalled(SignalKind),
}

pub fn run(arguments: Arguments, settings: &Settings) -> anyhow::Result<ExitCode> {
    ensure!(
        !arguments.target.is_given(),
        "shell takes no --target, since it runs the program outside the sandbox; use `sandbox run --tty` for a \
         target's code"
    );
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "shell needs a terminal on standard input and output; over SSH, use ssh -t"
    );
    let (mode, warning) = clipboard_mode(arguments.clipboard.as_deref(), settings);
    let (mut pane, slave, woken) = open_pane(mode)?;

    let mut program = match Program::start(&arguments.command, slave) {
        Ok(program) => program,
        Err(error) => {
            output::notice(format_args!("cannot run {}: {error}", program::name(&arguments.command)));
            return Ok(ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    let name = program::name(&arguments.command);
    output::notice(format_args!("{name} is not sandboxed; the clipboard gate is in {mode} mode"));

    let overlay = Overlay::new(name, mode, warning, Instant::now());
    let ending = show(&mut pane, &mut program, overlay, &woken, settings.link()).or_else(|error| {
        tty::has_hung_up(&error).then_some(Ending::Signalled(SignalKind::hangup())).ok_or(error)
    });
    let (transcript, counts) = (pane.transcript(), pane.counts());
    let still_held = pane.held(Instant::now()).is_some();
    drop(pane);
    let status = program.hang_up()?;
    let code = match ending? {
        Ending::Exited(code) => code,
        Ending::Left => status,
        Ending::Signalled(signal) => return Ok(ExitCode::from(signals::status(signal))),
    };

    // The alternate screen takes the program's output with it, so leave the text behind.
    if !transcript.text.is_empty() {
        let _ = output::line(&transcript.text);
    }
    if counts != Counts::default() {
        let Counts { applied, held, expired, dropped } = counts;
        let expired = expired + u64::from(still_held);
        output::notice(format_args!(
            "clipboard writes: {applied} applied, {held} held, {expired} expired, {dropped} dropped"
        ));
    }
    Ok(ExitCode::from(code))
}

/// Shows the screen of an agent in its container, until its supervisor ends or the user leaves. `start` starts the
/// supervisor with the pane's PTY. Leaving only closes the PTY.
pub fn show_contained(
    name: &str,
    clipboard: Option<&str>,
    settings: &Settings,
    start: impl FnOnce(OwnedFd) -> anyhow::Result<Child>,
) -> anyhow::Result<()> {
    let (mode, warning) = clipboard_mode(clipboard, settings);
    let (mut pane, slave, woken) = open_pane(mode)?;
    let mut program = Program::adopt(start(slave.try_clone()?)?, slave);
    let mut overlay = Overlay::new(name.into(), mode, warning, Instant::now());
    overlay.place = "in its container";
    match show(&mut pane, &mut program, overlay, &woken, settings.link()) {
        // The alternate screen takes the agent's output with it, so leave the text behind.
        Ok(Ending::Exited(_)) => Ok(output::line(pane.transcript().text)?),
        Err(error) if !tty::has_hung_up(&error) => Err(error.into()),
        _ => Ok(()),
    }
}

fn clipboard_mode(flag: Option<&str>, settings: &Settings) -> (ClipboardMode, Option<String>) {
    let variable =
        std::env::var_os(ClipboardMode::VARIABLE).map(|value| value.to_string_lossy().into_owned());
    let (mode, warning) = ClipboardMode::choose(flag, variable.as_deref(), settings.clipboard.as_deref());
    warning.iter().for_each(output::notice);
    (mode, warning)
}

/// A pane of the terminal's size, its PTY, and what it notifies when it has new output.
fn open_pane(mode: ClipboardMode) -> anyhow::Result<(Pane, OwnedFd, Arc<Notify>)> {
    let woken = Arc::new(Notify::new());
    let waker = Arc::clone(&woken);
    let size = tty::size().context("cannot read the terminal's size")?;
    let (mut pane, slave) =
        Pane::open(size, mode, move || waker.notify_one()).context("cannot open a pseudo-terminal")?;
    pane.give_mouse_to(MouseOwner::Program);
    Ok((pane, slave, woken))
}

fn show(
    pane: &mut Pane,
    program: &mut Program,
    overlay: Overlay,
    woken: &Notify,
    link: Link,
) -> io::Result<Ending> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        // Listening comes first, so that no signal can leave the terminal in raw mode.
        let mut child_changed = signal(SignalKind::child())?;
        let mut stop = StopSignals::listen()?;
        let mut terminal = Terminal::take(link)?;
        terminal.capture_mouse()?;
        let mut session =
            Session { pane, terminal, overlay, clipboard: Clipboard::default(), area: Rect::ZERO };
        program.continue_if_stopped();
        let mut status = program.status()?;
        let (mut stale, mut next_frame) = (true, Instant::now());
        loop {
            let now = Instant::now();
            if status.is_some() {
                session.pane.finish();
            }
            if stale && now >= next_frame {
                session.draw(now)?;
                // A slow link spends its time on output rather than on ever more frames.
                let soonest = Instant::now() + FRAME.max(now.elapsed());
                (stale, next_frame) = (false, soonest.max(session.terminal.busy_until().unwrap_or(now)));
            }
            if let Some(code) = status.filter(|_| session.pane.output_has_ended()) {
                session.draw(now)?;
                return Ok(Ending::Exited(code));
            }
            let deadline = if stale { Some(next_frame) } else { session.deadline(now) };
            tokio::select! {
                signal = stop.next() => return Ok(Ending::Signalled(signal)),
                event = session.terminal.next_input() => {
                    if session.handle(&event?, Instant::now()) {
                        return Ok(Ending::Left);
                    }
                }
                _ = child_changed.recv(), if status.is_none() => {
                    program.continue_if_stopped();
                    status = program.status()?;
                }
                () = woken.notified() => {}
                () = tokio::time::sleep_until(deadline.unwrap_or(now).into()), if deadline.is_some() => {}
            }
            stale = true;
        }
    })
}

struct Session<'a> {
    pane: &'a mut Pane,
    terminal: Terminal,
    overlay: Overlay,
    clipboard: Clipboard,
    area: Rect,
}

impl Session<'_> {
    /// Returns true once the user has confirmed leaving.
    fn handle(&mut self, event: &Event, now: Instant) -> bool {
        if let Event::Key(key) = event
            && key.kind != KeyEventKind::Release
        {
            self.overlay.dismiss_greeting();
            if std::mem::take(&mut self.overlay.asks_to_leave) {
                return matches!(key.code, KeyCode::Char('y' | 'Y'));
            }
        }
        let outcomes = self.pane.handle(event, self.area, now);
        self.perform(outcomes, now);
        false
    }

    fn perform(&mut self, outcomes: Vec<Outcome>, now: Instant) {
        for outcome in outcomes {
            match outcome {
                Outcome::Copy { text, notice } => match self.clipboard.copy(&text, &mut self.terminal) {
                    Ok(route) => self.overlay.notify(notice.sent_by(route), now),
                    Err(error) => self.overlay.warn(format!("Nothing was copied: {error}"), now),
                },
                Outcome::Notice(notice) => self.overlay.notify(notice, now),
                Outcome::Leave => self.overlay.asks_to_leave = true,
                Outcome::Key(_) => {}
            }
        }
    }

    fn draw(&mut self, now: Instant) -> io::Result<()> {
        let outcomes = self.pane.poll(now);
        self.perform(outcomes, now);
        let mut resized = Ok(());
        self.terminal.draw(|buffer| {
            self.area = buffer.area;
            resized = self.pane.resize(buffer.area.as_size());
            let cursor = self.pane.render(buffer.area, buffer);
            self.overlay.render(self.pane, cursor, buffer, now)
        })?;
        resized
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        self.pane.deadline(now).into_iter().chain(self.overlay.deadline()).min()
    }
}
