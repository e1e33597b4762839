//! Copies between our standard streams and the command's, which never gets a descriptor of ours.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::thread;

use rustix::event::{PollFd, PollFlags};
use rustix::termios::{self, OptionalActions, Termios};

use super::capture::Capture;
use super::filter::Filter;
use crate::sandbox::{Attachment, Pipes, Streams};

/// The filter drops every escape sequence, so programs are told to use none.
const TERM: &str = "dumb";
const END_OF_INPUT: &[u8] = b"\x04";

pub struct Relay {
    pipes: Option<Pipes>,
    master: Option<File>,
    /// The terminal's settings before we made it raw.
    cooked: Option<Termios>,
}

impl Relay {
    pub fn open(attachment: Attachment) -> io::Result<(Streams, Self)> {
        if attachment == Attachment::Terminal {
            let (master, slave) = crate::base::pty::open_pty()?;
            let relay = Self { pipes: None, master: Some(master), cooked: None };
            relay.resize();
            return Ok((Streams::terminal(slave, TERM)?, relay));
        }
        let (streams, pipes) = if is_one_stream()? { Streams::merged_pipes() } else { Streams::pipes() }?;
        Ok((streams, Self::of_pipes(pipes)))
    }

    pub fn of_pipes(pipes: Pipes) -> Self {
        Self { pipes: Some(pipes), master: None, cooked: None }
    }

    /// Starts copying, and calls `drained` when the command's output has all been passed on.
    pub fn start(&mut self, capture: Option<Capture>, drained: impl FnOnce() + Send + 'static) {
        ignore_sigttin();
        let mut outputs = Vec::new();
        if let Some(Pipes { stdin, stdout, stderr }) = self.pipes.take() {
            thread::spawn(move || feed(stdin));
            let (first, second) = (capture.clone(), capture.clone());
            outputs.push(thread::spawn(move || pass_on(stdout, io::stdout().as_fd(), first)));
            outputs.extend(
                stderr.map(|stderr| thread::spawn(move || pass_on(stderr, io::stderr().as_fd(), second))),
            );
        }
        if let Some(master) = &self.master {
            self.cooked = make_raw();
            let (keys, screen) = (master.try_clone(), master.try_clone());
            thread::spawn(move || keys.and_then(|mut keys| feed(&keys).and(keys.write_all(END_OF_INPUT))));
            outputs.push(thread::spawn(move || {
                // A PTY has no broken pipe to tell its writer of, so it must be emptied regardless.
                let screen = screen?;
                pass_on(&screen, io::stdout().as_fd(), capture.clone())
                    .or_else(|_| copy(&screen, io::sink(), None, capture))
            }));
        }
        thread::spawn(move || {
            outputs.into_iter().for_each(|output| drop(output.join()));
            drained();
        });
    }

    pub fn resize(&self) {
        let size = termios::tcgetwinsize(io::stdout()).or_else(|_| termios::tcgetwinsize(io::stdin()));
        if let (Some(master), Ok(size)) = (&self.master, size) {
            let _ = termios::tcsetwinsize(master, size);
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some(cooked) = &self.cooked {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, cooked);
        }
    }
}

/// Whether our output and our errors go to the same place.
pub fn is_one_stream() -> io::Result<bool> {
    let identity = |stream| own(stream).and_then(|file| file.metadata()).map(|it| (it.dev(), it.ino()));
    Ok(identity(io::stdout().as_fd())? == identity(io::stderr().as_fd())?)
}

/// In the background, reading the terminal then fails instead of stopping us.
#[expect(unsafe_code, reason = "no safe call ignores a signal")]
fn ignore_sigttin() {
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGTTIN, libc::SIG_IGN) };
}

fn make_raw() -> Option<Termios> {
    let cooked = termios::tcgetattr(io::stdin()).ok()?;
    let mut raw = cooked.clone();
    raw.make_raw();
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok().map(|()| cooked)
}

/// One of our standard streams, without the standard library's buffer and lock.
fn own(stream: BorrowedFd<'_>) -> io::Result<File> {
    stream.try_clone_to_owned().map(File::from)
}

fn feed(sink: impl Write) -> io::Result<()> {
    copy(Blocking(own(io::stdin().as_fd())?), sink, None, None)
}

fn pass_on(source: impl Read, stream: BorrowedFd<'_>, capture: Option<Capture>) -> io::Result<()> {
    copy(source, Blocking(own(stream)?), stream.is_terminal().then(Filter::default), capture)
}

fn copy(
    mut source: impl Read,
    mut sink: impl Write,
    mut filter: Option<Filter>,
    capture: Option<Capture>,
) -> io::Result<()> {
    let mut chunk = vec![0; 1 << 16];
    loop {
        let read = source.read(&mut chunk);
        if let (Ok(length), Some(capture)) = (&read, &capture) {
            capture.add(&chunk[..*length]);
        }
        match (read, &mut filter) {
            (Err(error), _) if error.kind() == io::ErrorKind::Interrupted => {}
            // A closed PTY reads as an error.
            (Ok(0) | Err(_), _) => return Ok(()),
            (Ok(length), Some(filter)) => sink.write_all(filter.pass(&chunk[..length]).as_bytes())?,
            (Ok(length), None) => sink.write_all(&chunk[..length])?,
        }
    }
}

/// Waits on a stream that another program has made non-blocking, as Node does, rather than losing data.
struct Blocking(File);

impl Blocking {
    fn retry(
        &self,
        ready: PollFlags,
        mut attempt: impl FnMut(&File) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match attempt(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    rustix::event::poll(&mut [PollFd::new(&self.0, ready)], None)?;
                }
                other => return other,
            }
        }
    }
}

impl Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(PollFlags::IN, |mut file| file.read(buffer))
    }
}

impl Write for Blocking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(PollFlags::OUT, |mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
