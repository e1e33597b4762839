//! The PTY, and the thread that moves bytes between it and the pane's state.

use std::io::{self, Read, Write};
use std::ops::DerefMut;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use alacritty_terminal::sync::FairMutex;
use ratatui::layout::Size;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::termios::{self, InputModes, OptionalActions, Winsize};

use super::state::State;
use crate::base::log::LogError;

const READ_BUFFER: usize = 64 << 10;

/// The lock is released after each slice, so that a frame waits for one slice at most.
const SLICE: usize = 512;

/// Slows a pane that is out of view to about a megabyte a second, which leaves the processor to the deck.
const OUT_OF_VIEW_PAUSE: Duration = Duration::from_millis(4);
/// How much is read after the process has ended. It is more than a PTY holds, but bounds a surviving child.
const MAX_FINAL_OUTPUT: usize = 256 << 10;

/// How long a program may put off a frame with a synchronized update.
const UPDATE_TIMEOUT: Duration = Duration::from_millis(150);

pub struct Pty {
    shared: Arc<Shared>,
    wake_sender: UnixStream,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    master: OwnedFd,
    state: FairMutex<State>,
    wake_pending: AtomicBool,
    finishing: AtomicBool,
    closing: AtomicBool,
    ended: AtomicBool,
    out_of_view: AtomicBool,
}

impl Pty {
    pub fn open(state: State, wake: Box<dyn Fn() + Send>) -> io::Result<(Self, OwnedFd)> {
        let (master, slave) = open_pty()?;
        termios::tcsetwinsize(&master, window(state.emulator.size()))?;
        let (wake_sender, wake_receiver) = UnixStream::pair()?;
        wake_sender.set_nonblocking(true)?;
        let shared = Arc::new(Shared {
            master,
            state: FairMutex::new(state),
            wake_pending: false.into(),
            finishing: false.into(),
            closing: false.into(),
            ended: false.into(),
            out_of_view: false.into(),
        });
        let io_thread = IoThread { shared: Arc::clone(&shared), wake_receiver, wake, update_ends: None };
        let thread = thread::Builder::new().name("pane".into()).spawn(move || io_thread.run())?;
        Ok((Self { shared, wake_sender, thread: Some(thread) }, slave))
    }

    pub fn state(&self) -> impl DerefMut<Target = State> {
        self.shared.state.lock()
    }

    /// Makes the thread look at the input queue and the flags.
    pub fn wake_thread(&self) {
        // If the socket is full a wake-up is pending, and if it is closed the thread has ended.
        let _ = (&self.wake_sender).write(&[0]);
    }

    pub fn set_in_view(&self, is_in_view: bool) {
        self.shared.out_of_view.store(!is_in_view, SeqCst);
    }

    pub fn rearm(&self) {
        self.shared.wake_pending.store(false, SeqCst);
    }

    pub fn set_size(&self, size: Size) -> io::Result<()> {
        Ok(termios::tcsetwinsize(&self.shared.master, window(size))?)
    }

    pub fn finish(&self) {
        self.shared.finishing.store(true, SeqCst);
        self.wake_thread();
    }

    pub fn has_ended(&self) -> bool {
        self.shared.ended.load(SeqCst)
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        self.shared.closing.store(true, SeqCst);
        self.wake_thread();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn open_pty() -> io::Result<(OwnedFd, OwnedFd)> {
    let (master, slave) = crate::base::pty::open_pty()?;
    rustix::io::ioctl_fionbio(&master, true)?;

    // Backspace then erases a whole character rather than its last byte.
    let mut settings = termios::tcgetattr(&slave)?;
    settings.input_modes |= InputModes::IUTF8;
    termios::tcsetattr(&slave, OptionalActions::Now, &settings)?;
    Ok((master.into(), slave))
}

fn window(size: Size) -> Winsize {
    Winsize { ws_row: size.height, ws_col: size.width, ws_xpixel: 0, ws_ypixel: 0 }
}

struct IoThread {
    shared: Arc<Shared>,
    wake_receiver: UnixStream,
    wake: Box<dyn Fn() + Send>,
    /// Set while a synchronized update delays a wake-up.
    update_ends: Option<Instant>,
}

impl IoThread {
    fn run(mut self) {
        let mut buffer = vec![0; READ_BUFFER];
        let mut bytes_left = MAX_FINAL_OUTPUT;
        while !self.shared.closing.load(SeqCst) && bytes_left > 0 {
            // Read before the PTY is, so that "nothing left" cannot predate the process's last write.
            let finishing = self.shared.finishing.load(SeqCst);
            match rustix::io::read(&self.shared.master, &mut buffer[..]) {
                Ok(length @ 1..) => {
                    self.parse(&buffer[..length]);
                    self.send_input();
                    if !finishing && self.shared.out_of_view.load(SeqCst) {
                        thread::sleep(OUT_OF_VIEW_PAUSE);
                    }
                    bytes_left = if finishing { bytes_left.saturating_sub(length) } else { bytes_left };
                }
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) if !finishing => {
                    if self.wait().or_log("wait for a pane's output").is_none() {
                        return;
                    }
                }
                // Linux says EIO once nothing has the slave open; macOS reads zero bytes.
                Ok(0) | Err(_) => return,
            }
        }
    }

    fn parse(&mut self, output: &[u8]) {
        let now = Instant::now();
        let mut may_wait = false;
        for slice in output.chunks(SLICE).take_while(|_| !self.shared.closing.load(SeqCst)) {
            let mut state = self.shared.state.lock();
            state.feed(slice, now);
            may_wait = state.emulator.is_mid_update();
        }
        if !may_wait || now >= *self.update_ends.get_or_insert(now + UPDATE_TIMEOUT) {
            self.wake_owner();
        }
    }

    /// Writes what the PTY will take, and says whether any input is left.
    fn send_input(&self) -> bool {
        let input = &mut self.shared.state.lock().input;
        while !input.next().is_empty() {
            match rustix::io::write(&self.shared.master, input.next()) {
                Ok(0) | Err(Errno::AGAIN | Errno::INTR) => return true,
                Ok(length) => input.consume(length),
                Err(_) => input.consume(input.next().len()),
            }
        }
        false
    }

    fn wait(&mut self) -> io::Result<()> {
        let wanted = if self.send_input() { PollFlags::IN | PollFlags::OUT } else { PollFlags::IN };
        let timeout = self.update_ends.map(|end| end.saturating_duration_since(Instant::now()));
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let mut sources =
            [PollFd::new(&self.shared.master, wanted), PollFd::new(&self.wake_receiver, PollFlags::IN)];
        match rustix::event::poll(&mut sources, timeout.as_ref()) {
            Ok(0) => self.wake_owner(),
            Ok(_) if !sources[1].revents().is_empty() => _ = self.wake_receiver.read(&mut [0; 256])?,
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn wake_owner(&mut self) {
        self.update_ends = None;
        if !self.shared.wake_pending.swap(true, SeqCst) {
            (self.wake)();
        }
    }
}

impl Drop for IoThread {
    /// However the thread ends, nobody is left waiting for more output.
    fn drop(&mut self) {
        self.shared.state.lock().input.close();
        self.shared.ended.store(true, SeqCst);
        self.wake_owner();
    }
}
