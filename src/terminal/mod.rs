//! The real terminal: taking it over, drawing on it, and giving it back whatever happens.

mod cells;

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::cursor::{SetCursorStyle, Show};
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, DisableMouseCapture, EnableBracketedPaste,
};
use crossterm::terminal::{self, BeginSynchronizedUpdate, EndSynchronizedUpdate};
use crossterm::{execute, queue};
use ratatui::backend::{Backend, ClearType, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

/// Presses, drags and the wheel, in SGR encoding. Bare motion would only load a slow link.
const ENABLE_MOUSE: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";

static TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal in raw mode on its alternate screen. Dropping it, or a panic, restores the terminal.
pub struct Terminal {
    backend: CrosstermBackend<BufWriter<Stdout>>,
    shown: Buffer,
    cursor: Option<Position>,
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                let was_taken = TAKEN.load(Ordering::SeqCst);
                restore();
                report(panic);
                // The main thread would go on drawing on a terminal that it no longer has.
                if was_taken && std::thread::current().name() != Some("main") {
                    std::process::exit(101);
                }
            }));
        });
        terminal::enable_raw_mode()?;
        TAKEN.store(true, Ordering::SeqCst);
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let mut taken = Self { backend, shown: Buffer::empty(Rect::ZERO), cursor: None };
        execute!(
            taken.backend,
            terminal::EnterAlternateScreen,
            terminal::DisableLineWrap,
            EnableBracketedPaste
        )?;
        taken.backend.hide_cursor()?;
        Ok(taken)
    }

    pub fn capture_mouse(&mut self) -> io::Result<()> {
        self.send(ENABLE_MOUSE)
    }

    pub fn release_mouse(&mut self) -> io::Result<()> {
        execute!(self.backend, DisableMouseCapture)
    }

    /// Sends a sequence of auditdeck's own. Never pass it text from a run or a child.
    pub fn send(&mut self, sequence: &str) -> io::Result<()> {
        self.backend.write_all(sequence.as_bytes())?;
        Write::flush(&mut self.backend)
    }

    /// Makes the next frame repaint every cell.
    pub fn invalidate(&mut self) {
        self.shown = Buffer::empty(Rect::ZERO);
    }

    /// Paints a frame and sends the cells that changed: no bytes at all if none did.
    ///
    /// `paint` returns where the cursor should show, if anywhere.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer) -> Option<Position>) -> io::Result<()> {
        let mut frame = Buffer::empty(self.backend.size()?.into());
        let cursor = paint(&mut frame);
        if frame == self.shown && cursor == self.cursor {
            return Ok(());
        }
        queue!(self.backend, BeginSynchronizedUpdate)?;
        if frame.area != self.shown.area {
            self.backend.clear_region(ClearType::All)?;
            self.shown = Buffer::empty(frame.area);
        }
        cells::write(&mut self.backend, self.shown.diff_iter(&frame))?;
        match (cursor, self.cursor) {
            (Some(at), _) => queue!(self.backend, crossterm::cursor::MoveTo(at.x, at.y), Show)?,
            (None, Some(_)) => queue!(self.backend, crossterm::cursor::Hide)?,
            (None, None) => {}
        }
        (self.shown, self.cursor) = (frame, cursor);
        execute!(self.backend, EndSynchronizedUpdate)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = Write::flush(&mut self.backend);
        restore();
    }
}

/// Errors are ignored: after a hang-up there is no terminal left to restore.
fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            EndSynchronizedUpdate,
            DisableMouseCapture,
            DisableFocusChange,
            DisableBracketedPaste,
            terminal::EnableLineWrap,
            terminal::LeaveAlternateScreen,
            SetCursorStyle::DefaultUserShape,
            Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize};

    use super::*;

    /// Runs itself again on a PTY, where it panics on a thread other than the main one.
    #[test]
    fn a_panic_restores_the_terminal_before_it_is_reported() {
        const CHILD: &str = "AUDITDECK_TEST_PANICS";
        if std::env::var_os(CHILD).is_some() {
            let _terminal = Terminal::take().unwrap();
            let _ = std::thread::spawn(|| panic!("on purpose")).join();
            return;
        }
        let pty = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_restores_the_terminal"]);
        command.env(CHILD, "1");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut sent = Vec::new();
        let _ = pty.master.try_clone_reader().unwrap().read_to_end(&mut sent);
        let sent = String::from_utf8_lossy(&sent);
        // The carriage return shows that raw mode had ended too.
        assert!(sent.split_once("\x1b[?1049l").unwrap().1.contains("on purpose\r\n"), "{sent:?}");
        assert_eq!(child.wait().unwrap().exit_code(), 101);
    }
}
