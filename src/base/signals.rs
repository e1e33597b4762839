//! The signals that end a program which holds the terminal.

use std::io;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Listen before taking the terminal, so that no signal can leave it in raw mode.
pub struct StopSignals(Vec<(SignalKind, Signal)>);

impl StopSignals {
    pub fn listen() -> io::Result<Self> {
        let kinds =
            [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit(), SignalKind::terminate()];
        kinds.into_iter().map(|kind| Ok((kind, signal(kind)?))).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> SignalKind {
        std::future::poll_fn(|context| {
            let mut received =
                self.0.iter_mut().map(|(kind, listener)| listener.poll_recv(context).map(|_| *kind));
            received.find(Poll::is_ready).unwrap_or(Poll::Pending)
        })
        .await
    }
}

/// The status that a shell reports for a program which this signal ended.
pub fn status(signal: SignalKind) -> u8 {
    128 + signal.as_raw_value() as u8
}

/// The session's own process group, as under `ssh -t host auditdeck`, has no shell above it to resume it.
pub fn has_job_control() -> bool {
    rustix::process::getsid(None).is_ok_and(|session| session != rustix::process::getpgrp())
}

/// Returns once the shell resumes us. The whole job stops, so that the shell returns even from `cargo run`.
pub fn stop_job() -> io::Result<()> {
    Ok(rustix::process::kill_current_process_group(rustix::process::Signal::STOP)?)
}
