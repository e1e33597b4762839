//! The real terminal: taking it over, drawing on it, and giving it back whatever happens.

mod cells;
pub mod decoder;
mod input;
mod link;

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crossterm::cursor::{Hide, MoveTo, SetCursorStyle, Show};
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, DisableMouseCapture, EnableBracketedPaste, Event,
};
use crossterm::terminal::{self, BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};
use crossterm::{execute, queue};
use decoder::{Input, LateBytes};
use input::Reader;
pub use link::Link;
use link::Pace;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

/// A serial line, or `docker exec` in its first moment, states no size.
const ASSUMED_SIZE: Size = Size::new(80, 24);
/// Bounds a frame's memory, whatever size is claimed.
const MAX_SIZE: Size = Size::new(2000, 500);

/// Presses, drags and the wheel, in SGR encoding. Bare motion would only load a slow link.
const ENABLE_MOUSE: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";

static TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal in raw mode on its alternate screen. Dropping it, or a panic, restores the terminal.
pub struct Terminal {
    input: Reader,
    pace: Pace,
    shown: Buffer,
    /// The frame before, whose memory the next one takes.
    spare: Buffer,
    cursor: Option<Position>,
}

impl Terminal {
    /// Call it inside a tokio runtime.
    pub fn take(link: Link) -> io::Result<Self> {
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
        let input = Reader::open(link)?;
        terminal::enable_raw_mode()?;
        TAKEN.store(true, Ordering::SeqCst);
        let taken = Self {
            input,
            pace: Pace::new(link, Instant::now()),
            shown: Buffer::default(),
            spare: Buffer::default(),
            cursor: None,
        };
        execute!(
            io::stdout(),
            terminal::EnterAlternateScreen,
            terminal::DisableLineWrap,
            EnableBracketedPaste,
            Hide
        )?;
        Ok(taken)
    }

    /// Fails once the terminal has hung up. Cancelling it loses nothing.
    pub async fn next_input(&mut self) -> io::Result<Event> {
        loop {
            if let Input::Event(event) = self.next_deck_input(LateBytes::PassOn).await? {
                return Ok(event);
            }
        }
    }

    /// Like [`Terminal::next_input`], for a caller that can take back an Esc.
    pub async fn next_deck_input(&mut self, late: LateBytes) -> io::Result<Input> {
        let input = self.input.next(late).await?;
        // A resize and its reverse can both fall between two frames, and leave the screen garbled.
        if matches!(input, Input::Event(Event::Resize(..))) {
            self.invalidate();
        }
        Ok(input)
    }

    pub fn capture_mouse(&mut self) -> io::Result<()> {
        self.send(ENABLE_MOUSE)
    }

    pub fn release_mouse(&mut self) -> io::Result<()> {
        execute!(io::stdout(), DisableMouseCapture)
    }

    /// Sends a sequence of auditdeck's own. Never pass it text from a run or a child.
    pub fn send(&mut self, sequence: impl AsRef<[u8]>) -> io::Result<()> {
        self.pace.sent(sequence.as_ref().len(), Instant::now());
        let mut stdout = io::stdout().lock();
        stdout.write_all(sequence.as_ref()).and_then(|()| stdout.flush())
    }

    /// When the link has room for another frame, if that is not now.
    pub fn busy_until(&self) -> Option<Instant> {
        self.pace.busy_until(Instant::now())
    }

    /// Makes the next frame repaint every cell.
    pub fn invalidate(&mut self) {
        self.shown = Buffer::default();
    }

    /// Paints a frame and sends the cells that changed: no bytes at all if none did.
    ///
    /// `paint` returns where the cursor should show, if anywhere.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer) -> Option<Position>) -> io::Result<()> {
        let frame = &mut self.spare;
        frame.resize(Rect::from((Position::ORIGIN, size()?)));
        frame.reset();
        let cursor = paint(frame);
        let mut changes = Vec::new();
        if frame.area != self.shown.area {
            queue!(changes, Clear(ClearType::All))?;
            self.shown = Buffer::empty(frame.area);
        }
        cells::write(&mut changes, self.shown.diff_iter(frame))?;
        std::mem::swap(&mut self.shown, frame);
        self.send_frame(changes, cursor)
    }

    /// Like [`Terminal::draw`] when only the first line can have changed, at a fraction of the cost.
    ///
    /// `paint` gets the whole screen's area, and a buffer of that line.
    pub fn draw_first_line(&mut self, paint: impl FnOnce(Rect, &mut Buffer)) -> io::Result<()> {
        let area = Rect { height: self.shown.area.height.min(1), ..self.shown.area };
        let (mut line, mut changes) = (Buffer::empty(area), Vec::new());
        paint(self.shown.area, &mut line);
        let shown = &mut self.shown.content[..line.content.len()];
        cells::write(&mut changes, Buffer { area, content: shown.to_vec() }.diff_iter(&line))?;
        shown.swap_with_slice(&mut line.content);
        self.send_frame(changes, self.cursor)
    }

    fn send_frame(&mut self, changes: Vec<u8>, cursor: Option<Position>) -> io::Result<()> {
        if changes.is_empty() && cursor == self.cursor {
            return Ok(());
        }
        let mut bytes = Vec::new();
        queue!(bytes, BeginSynchronizedUpdate)?;
        bytes.extend(changes);
        match (cursor, std::mem::replace(&mut self.cursor, cursor)) {
            (Some(at), _) => queue!(bytes, MoveTo(at.x, at.y), Show)?,
            (None, Some(_)) => queue!(bytes, Hide)?,
            (None, None) => {}
        }
        queue!(bytes, EndSynchronizedUpdate)?;
        self.send(bytes)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

pub fn size() -> io::Result<Size> {
    let stated = rustix::termios::tcgetwinsize(io::stdout())?;
    Ok(match (stated.ws_col, stated.ws_row) {
        (0, _) | (_, 0) => ASSUMED_SIZE,
        (columns, rows) => Size::new(columns.min(MAX_SIZE.width), rows.min(MAX_SIZE.height)),
    })
}

pub fn is_remote() -> bool {
    ["SSH_CONNECTION", "SSH_TTY"].into_iter().filter_map(std::env::var_os).any(|value| !value.is_empty())
}

/// Whether an error of the terminal's means that the connection is gone.
pub fn has_hung_up(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof || error.raw_os_error() == Some(libc::EIO)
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
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let _terminal = runtime.block_on(async { Terminal::take(Link::default()).unwrap() });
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
