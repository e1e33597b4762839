//! Carries TCP connections from the step's sandbox to the server's, as messages that auditdeck passes on.
//!
//! The two sandboxes share nothing else. One thread serves all connections, since threads count against the limit
//! on processes.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::net::sockopt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::sandbox::trial::protocol::{CHUNK, Event, Link, LinkKind, Sender};

/// How many chunks of one connection may be on their way. So a peer that does not read holds up only its own.
const WINDOW: usize = 4;

const BACKLOG: u32 = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(1);

pub fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

pub struct Relay {
    inputs: UnboundedSender<Input>,
    shared: Arc<Shared>,
}

enum Input {
    Accepted(TcpStream),
    Link(Link, Vec<u8>),
    Flush,
}

struct Shared {
    events: Sender,
    /// The connections of which something may still have to reach the other side.
    sending: AtomicUsize,
    /// A connection was reset, or closed without a byte.
    has_broken: AtomicBool,
}

impl Relay {
    /// For the server's sandbox. It connects to nothing but this port.
    pub fn connecting_to(port: u16, events: &Sender) -> io::Result<Self> {
        Self::start(Some(port), events, || Ok(Vec::new()))
    }

    /// For the step's sandbox. It may have no IPv6.
    pub fn listening_on(port: u16, events: &Sender) -> io::Result<Self> {
        let listen = |socket: io::Result<TcpSocket>, address| {
            socket.and_then(|socket| socket.bind(address).and_then(|()| socket.listen(BACKLOG)))
        };
        let [v4, v6] = loopback(port);
        Self::start(None, events, || {
            Ok([listen(TcpSocket::new_v4(), v4)?]
                .into_iter()
                .chain(listen(TcpSocket::new_v6(), v6))
                .collect())
        })
    }

    fn start(
        server: Option<u16>,
        events: &Sender,
        listen: impl FnOnce() -> io::Result<Vec<TcpListener>>,
    ) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (inputs, received) = mpsc::unbounded_channel();
        for listener in runtime.block_on(async { listen() })? {
            runtime.spawn(accept(listener, inputs.clone()));
        }
        let shared = Arc::new(Shared { events: events.clone(), sending: 0.into(), has_broken: false.into() });
        let dispatching = dispatch(received, server, shared.clone());
        std::thread::Builder::new().spawn(move || runtime.block_on(dispatching))?;
        Ok(Self { inputs, shared })
    }

    pub fn pass(&self, link: Link, bytes: Vec<u8>) {
        let _ = self.inputs.send(Input::Link(link, bytes));
    }

    /// Sends [`Event::Done`] once the other side has written all that was sent to this one.
    pub fn flush(&self) {
        let _ = self.inputs.send(Input::Flush);
    }

    /// Tells whether a connection has broken.
    pub fn trouble(&self) -> impl Fn() -> bool + Send + use<> {
        let shared = self.shared.clone();
        move || shared.has_broken.load(Ordering::SeqCst)
    }
}

async fn accept(listener: TcpListener, inputs: UnboundedSender<Input>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(inputs.send(Input::Accepted(stream))),
            // There are no descriptors left for now.
            Err(_) => tokio::time::sleep(10 * PAUSE).await,
        }
    }
}

async fn dispatch(mut inputs: UnboundedReceiver<Input>, server: Option<u16>, shared: Arc<Shared>) {
    let (mut inboxes, mut accepted) = (HashMap::<u64, UnboundedSender<_>>::new(), 0);
    let open = |inboxes: &mut HashMap<_, UnboundedSender<_>>, id| {
        let (sender, inbox) = mpsc::unbounded_channel();
        inboxes.retain(|_, inbox| !inbox.is_closed());
        inboxes.insert(id, sender);
        shared.sending.fetch_add(1, Ordering::SeqCst);
        Connection { id, inbox, shared: shared.clone(), is_sending: true }
    };
    while let Some(input) = inputs.recv().await {
        match (input, server) {
            (Input::Accepted(stream), _) => {
                accepted += 1;
                let connection = open(&mut inboxes, accepted);
                connection.send(LinkKind::Open, &[]);
                tokio::spawn(connection.carry(Ok(stream)));
            }
            (Input::Link(Link { connection, kind: LinkKind::Open }, _), Some(port)) => {
                let connection = open(&mut inboxes, connection);
                tokio::spawn(
                    async move { connection.carry(TcpStream::connect(&loopback(port)[..]).await).await },
                );
            }
            (Input::Link(link, bytes), _) => {
                let _ = inboxes.get(&link.connection).map(|inbox| inbox.send((link.kind, bytes)));
            }
            (Input::Flush, _) => drop(tokio::spawn(flush(shared.clone()))),
        }
    }
}

async fn flush(shared: Arc<Shared>) {
    let (start, mut times_idle) = (Instant::now(), 0);
    // A connection that waits to be accepted is counted only after the first pause.
    while times_idle < 2 && start.elapsed() < FLUSH_TIMEOUT {
        tokio::time::sleep(PAUSE).await;
        times_idle = if shared.sending.load(Ordering::SeqCst) == 0 { times_idle + 1 } else { 0 };
    }
    shared.events.send(&Event::Done, &[]);
}

struct Connection {
    id: u64,
    inbox: UnboundedReceiver<(LinkKind, Vec<u8>)>,
    shared: Arc<Shared>,
    /// Whether it is counted in [`Shared::sending`].
    is_sending: bool,
}

impl Connection {
    fn send(&self, kind: LinkKind, bytes: &[u8]) {
        self.shared.events.send(&Event::Link(Link { connection: self.id, kind }), bytes);
    }

    fn stop_sending(&mut self) {
        if std::mem::take(&mut self.is_sending) {
            self.shared.sending.fetch_sub(1, Ordering::SeqCst);
        }
    }

    async fn carry(mut self, stream: io::Result<TcpStream>) {
        let carried = match stream {
            Ok(stream) => self.pump(&stream).await,
            Err(error) => Err(error),
        };
        if carried.is_err() {
            self.shared.has_broken.store(true, Ordering::SeqCst);
            self.send(LinkKind::Reset, &[]);
        }
        self.stop_sending();
    }

    /// An error is a failure of this end, which the other has to be told of.
    async fn pump(&mut self, stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (mut is_reading, mut is_writing, mut has_read, mut credit) = (true, true, false, WINDOW);
        let (mut pending, mut ending, mut write_error) = (VecDeque::<Vec<u8>>::new(), None, None);
        loop {
            match ending.take_if(|_| pending.is_empty()) {
                Some(LinkKind::Reset) => {
                    return Ok(sockopt::set_socket_linger(stream, Some(Duration::ZERO))?);
                }
                Some(_) => {
                    let _ = rustix::net::shutdown(stream, rustix::net::Shutdown::Write);
                    is_writing = false;
                }
                None => {}
            }
            // A server may answer and close before it has read everything, so a failed write waits for the answer.
            if let Some(error) = write_error.take_if(|_| !is_reading) {
                return Err(error);
            }
            if !is_reading && credit == WINDOW {
                self.stop_sending();
                if !is_writing {
                    return Ok(());
                }
            }
            tokio::select! {
                message = self.inbox.recv() => match message {
                    Some((LinkKind::Data, bytes)) => pending.extend(write_error.is_none().then_some(bytes)),
                    Some((LinkKind::Written, _)) => credit += 1,
                    Some((kind, _)) => ending = Some(kind),
                    None => return Ok(()),
                },
                ready = stream.readable(), if is_reading && credit > 0 => {
                    let mut chunk = vec![0; CHUNK];
                    match ready.and_then(|()| stream.try_read(&mut chunk)) {
                        Ok(0) => {
                            self.shared.has_broken.fetch_or(!has_read && is_writing, Ordering::SeqCst);
                            self.send(LinkKind::Shut, &[]);
                            is_reading = false;
                        }
                        Ok(length) => {
                            self.send(LinkKind::Data, &chunk[..length]);
                            (has_read, credit) = (true, credit - 1);
                        }
                        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                        Err(error) => return Err(error),
                    }
                },
                ready = stream.writable(), if !pending.is_empty() => {
                    match ready.and_then(|()| stream.try_write(&pending[0])) {
                        Ok(length) if length < pending[0].len() => drop(pending[0].drain(..length)),
                        Ok(_) => {
                            pending.pop_front();
                            self.send(LinkKind::Written, &[]);
                        }
                        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                        Err(error) => (pending, write_error) = (VecDeque::new(), Some(error)),
                    }
                },
            }
        }
    }
}
