//! Keys, the mouse and resizes, read on the caller's thread.
//!
//! crossterm's own readers lose a key that comes with a resize, stall on more than 1 KiB of typed-ahead
//! keys, and spin once the terminal has hung up.

use std::io;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Link;
use super::decoder::{Decoder, Input, LateBytes};

/// Over a network the rest of a cut key mostly follows within this time, and its Esc then never shows.
const REMOTE_ESCAPE_TIMEOUT: Duration = Duration::from_millis(25);

pub struct Reader {
    stdin: AsyncFd<io::Stdin>,
    resizes: Signal,
    decoder: Decoder,
    escape_timeout: Duration,
}

impl Reader {
    #[expect(unsafe_code, reason = "tokio cannot know that standard input stays open")]
    pub fn open(link: Link) -> io::Result<Self> {
        // SAFETY: standard input is never closed or replaced while the terminal is taken.
        let stdin = unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) }?;
        Ok(Self {
            stdin,
            resizes: signal(SignalKind::window_change())?,
            decoder: Decoder::default(),
            escape_timeout: if link.is_remote { REMOTE_ESCAPE_TIMEOUT } else { Duration::ZERO },
        })
    }

    /// Fails once the terminal has hung up. Cancelling it loses nothing.
    pub async fn next(&mut self, late: LateBytes) -> io::Result<Input> {
        loop {
            if let Some(input) = self.decoder.next_input() {
                return Ok(input);
            }
            if self.decoder.has_lone_escape() && !is_readable(self.escape_timeout) {
                self.decoder.release_escape(Instant::now());
                continue;
            }
            let deadline = self.decoder.deadline();
            tokio::select! {
                biased;
                _ = self.resizes.recv() => {
                    let size = super::size()?;
                    return Ok(Input::Event(Event::Resize(size.width, size.height)));
                }
                // Standard input stays blocking, since the shell shares that flag with us.
                ready = self.stdin.readable() => match ready? {
                    ready if ready.ready().is_read_closed() || is_readable(Duration::ZERO) => {
                        let mut chunk = [0; 4096];
                        match rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut chunk))? {
                            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                            length => self.decoder.feed(&chunk[..length], Instant::now(), late),
                        }
                    }
                    mut ready => ready.clear_ready(),
                },
                () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {
                    self.decoder.expire();
                }
            }
        }
    }
}

fn is_readable(timeout: Duration) -> bool {
    let (stdin, timeout) = (io::stdin(), Timespec::try_from(timeout).unwrap_or_default());
    let mut polled = [PollFd::new(&stdin, PollFlags::IN)];
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, Some(&timeout))) != Ok(0)
}
