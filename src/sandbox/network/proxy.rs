//! The way out for a fetch or an agent: an HTTP proxy on a Unix socket, which connects only where the rules allow.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::net::Shutdown;

use crate::sandbox::error::InvalidValue;
use crate::sandbox::network::routes::{Endpoint, Refusal, Rules};

const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_CONNECTIONS: usize = 128;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The wait before accepting again, after a failure or with too many connections open.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

/// Headers that are about the connection or a body, or that would carry credentials.
const DROPPED_HEADERS: &[&str] = &[
    "authorization",
    "connection",
    "content-length",
    "cookie",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
];

/// Why a request did not go through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    Refused(Option<Endpoint>, Refusal),
    Unreachable(Endpoint, String),
    /// The proxy could not take a connection, as when it is out of descriptors or threads. It tries again.
    NotAccepted(String),
}

/// Takes no more connections once it is dropped.
pub struct Proxy {
    _alive: io::PipeWriter,
}

impl Proxy {
    pub fn start(
        listener: UnixListener,
        rules: Rules,
        report: impl Fn(Failure) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (dropped, alive) = io::pipe()?;
        let shared = Arc::new((rules, report));
        thread::Builder::new().spawn(move || {
            let accept_one = || -> io::Result<ControlFlow<()>> {
                let mut ready = [PollFd::new(&dropped, PollFlags::IN), PollFd::new(&listener, PollFlags::IN)];
                rustix::io::retry_on_intr(|| rustix::event::poll(&mut ready, None))?;
                if !ready[0].revents().is_empty() {
                    return Ok(ControlFlow::Break(()));
                }
                if Arc::strong_count(&shared) > MAX_CONNECTIONS {
                    thread::sleep(ACCEPT_PAUSE);
                } else {
                    let (client, shared) = (listener.accept()?.0, shared.clone());
                    thread::Builder::new().spawn(move || serve(client, &shared.0, &shared.1))?;
                }
                Ok(ControlFlow::Continue(()))
            };
            loop {
                match accept_one() {
                    Ok(ControlFlow::Break(())) => break,
                    Ok(ControlFlow::Continue(())) => {}
                    Err(error) => {
                        (shared.1)(Failure::NotAccepted(error.to_string()));
                        thread::sleep(ACCEPT_PAUSE);
                    }
                }
            }
        })?;
        Ok(Self { _alive: alive })
    }
}

#[derive(Debug, PartialEq, Eq)]
struct Request {
    endpoint: Endpoint,
    /// The head to send on, or `None` for a tunnel.
    forward: Option<Vec<u8>>,
}

fn serve(mut client: UnixStream, rules: &Rules, report: &impl Fn(Failure)) -> io::Result<()> {
    let head = read_head(&mut client)?;
    let request = parse(&head).map_err(|cause| Failure::Refused(None, Refusal::Request(cause)));
    match request.and_then(|request| Ok((connect(&request.endpoint, rules)?, request.forward))) {
        Ok((server, None)) => {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            splice(&client, &server);
            Ok(())
        }
        // Nothing more is read from the client, so one connection is one request.
        Ok((mut server, Some(head))) => {
            server.write_all(&head)?;
            io::copy(&mut server, &mut client).map(drop)
        }
        Err(failure) => {
            let status = match failure {
                Failure::Refused(..) => "403 Refused by auditdeck",
                Failure::Unreachable(..) | Failure::NotAccepted(_) => "502 Unreachable",
            };
            report(failure);
            write!(client, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        }
    }
}

/// Reads up to the blank line and no further, or to the limit.
pub fn read_head(peer: &mut UnixStream) -> io::Result<Vec<u8>> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") && head.len() < MAX_HEAD_BYTES {
        peer.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}

fn parse(head: &[u8]) -> Result<Request, InvalidValue> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let is_whole = request.parse(head).is_ok_and(|status| status.is_complete());
    let (true, Some(method), Some(place)) = (is_whole, request.method, request.path) else {
        return Err(InvalidValue("it is not HTTP, or its head is too long".into()));
    };
    if method == "CONNECT" {
        return Ok(Request { endpoint: place.parse()?, forward: None });
    }
    let (endpoint, path) = Endpoint::of_url(place)?;
    if !matches!(method, "GET" | "HEAD") || !place.starts_with("http:") {
        return Err(InvalidValue(format!(
            "it is a {method} to {endpoint}, and only GET and HEAD over HTTP go on"
        )));
    }
    let (path, host) = (if path.is_empty() { "/" } else { path }, endpoint.authority(80));
    let mut forward =
        format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n").into_bytes();
    for header in request.headers.iter() {
        if !DROPPED_HEADERS.iter().any(|name| header.name.eq_ignore_ascii_case(name)) {
            forward.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    forward.extend(b"\r\n");
    Ok(Request { endpoint, forward: Some(forward) })
}

/// Resolves once, and connects to an address that was checked, so a second answer cannot differ.
fn connect(endpoint: &Endpoint, rules: &Rules) -> Result<TcpStream, Failure> {
    let refused = |refusal| Failure::Refused(Some(endpoint.clone()), refusal);
    let unreachable = |error: io::Error| Failure::Unreachable(endpoint.clone(), error.to_string());
    rules.check_name(endpoint).map_err(refused)?;
    let addresses: Vec<SocketAddr> =
        (endpoint.host.as_str(), endpoint.port).to_socket_addrs().map_err(unreachable)?.collect();
    addresses.iter().try_for_each(|address| rules.check_address(endpoint, address.ip())).map_err(refused)?;
    let mut connection = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in &addresses {
        connection = connection.or_else(|_| TcpStream::connect_timeout(address, CONNECT_TIMEOUT));
    }
    connection.map_err(unreachable)
}

/// Copies both ways until both have ended.
pub fn splice(near: &UnixStream, far: &TcpStream) {
    fn copy(mut source: impl Read, mut sink: impl Write + AsFd) {
        let is_whole = io::copy(&mut source, &mut sink).is_ok();
        let _ = rustix::net::shutdown(sink, if is_whole { Shutdown::Write } else { Shutdown::Both });
    }
    let _ = far.set_nodelay(true);
    thread::scope(|scope| {
        scope.spawn(|| copy(near, far));
        copy(far, near);
    });
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;
    use crate::sandbox::Ecosystem;
    use crate::sandbox::network::routes::Routes;

    /// What the proxy answers to `request`, and reports. `PORT` is that of `server`.
    fn ask(server: &TcpListener, routes: &str, request: &str) -> (String, Vec<Failure>) {
        let fill = |text: &str| text.replace("PORT", &server.local_addr().unwrap().port().to_string());
        let rules = toml::from_str::<Routes>(&fill(routes)).unwrap().rules(Ecosystem::Npm);
        let ((mut ours, theirs), incidents) =
            (UnixStream::pair().unwrap(), std::sync::Mutex::new(Vec::new()));
        ours.write_all(fill(request).as_bytes()).unwrap();
        ours.shutdown(std::net::Shutdown::Write).unwrap();
        serve(theirs, &rules, &|failure| incidents.lock().unwrap().push(failure)).unwrap();
        let mut answer = Vec::new();
        let _ = ours.read_to_end(&mut answer);
        (String::from_utf8(answer).unwrap(), incidents.into_inner().unwrap())
    }

    /// Answers one connection with what it was sent, up to the first blank line.
    fn echo(server: &TcpListener) {
        let server = server.try_clone().unwrap();
        thread::spawn(move || {
            let (mut peer, mut output) = (server.accept().unwrap().0, vec![]);
            while !output.ends_with(b"\r\n\r\n") {
                let mut byte = [0];
                peer.read_exact(&mut byte).unwrap();
                output.extend(byte);
            }
            peer.write_all(&output).unwrap();
        });
    }

    #[test]
    fn a_mirror_is_reached_through_a_tunnel_or_by_one_plain_request() {
        let (server, mirror) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), "mirror.npm = 'http://127.0.0.1:PORT'");
        echo(&server);
        let tunnelled = ask(&server, mirror, "CONNECT 127.0.0.1:PORT HTTP/1.1\r\n\r\nhello\r\n\r\n");
        assert_eq!(tunnelled, ("HTTP/1.1 200 OK\r\n\r\nhello\r\n\r\n".into(), vec![]));
        echo(&server);
        let request =
            "GET http://127.0.0.1:PORT/a?b HTTP/1.1\r\nHost: other\r\nAuthorization: x\r\nAccept: y\r\n\r\n";
        let host = server.local_addr().unwrap();
        let expected = format!("GET /a?b HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nAccept: y\r\n\r\n");
        assert_eq!(ask(&server, mirror, request).0, expected);
    }

    #[test]
    fn a_failed_accept_is_reported_and_the_next_connection_is_served() {
        use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};

        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("proxy");
        // Accepting fails on a socket that does not listen yet.
        let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None).unwrap();
        rustix::net::bind(&socket, &SocketAddrUnix::new(&path).unwrap()).unwrap();
        let (sender, incidents) = std::sync::mpsc::channel();
        let (listener, rules) = (socket.try_clone().unwrap().into(), Routes::default().rules(Ecosystem::Npm));
        let _proxy = Proxy::start(listener, rules, move |failure| drop(sender.send(failure))).unwrap();
        assert!(matches!(incidents.recv(), Ok(Failure::NotAccepted(_))));

        rustix::net::listen(&socket, 1).unwrap();
        let mut client = UnixStream::connect(&path).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        client.write_all(b"nonsense\r\n\r\n").unwrap();
        assert!(read_head(&mut client).unwrap().starts_with(b"HTTP/1.1 403"));
    }

    #[test]
    fn a_refused_request_is_reported_and_reaches_nothing() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        for (routes, line, cause) in [
            ("", "CONNECT 127.0.0.1:PORT", "an address"),
            ("", "GET http://localhost:PORT/", "not listed"),
            ("allow = ['localhost:PORT']", "CONNECT localhost:PORT", "the loopback address"),
            ("allow_private = ['localhost:PORT']", "CONNECT 127.0.0.1:PORT", "an address"),
            ("allow_private = ['localhost:PORT']", "PUT http://localhost:PORT/", "only GET"),
            ("allow_private = ['localhost:PORT']", "GET http://me@localhost:PORT/", "credentials"),
            ("allow_private = ['localhost:PORT']", "nonsense", "not HTTP"),
        ] {
            let (answer, incidents) = ask(&server, routes, &format!("{line} HTTP/1.1\r\n\r\n"));
            assert!(answer.starts_with("HTTP/1.1 403") && server.accept().is_err(), "{line}: {answer}");
            let [Failure::Refused(_, refusal)] = &incidents[..] else { panic!("{line}: {incidents:?}") };
            assert!(refusal.to_string().contains(cause), "{line}: {refusal}");
        }
    }
}
