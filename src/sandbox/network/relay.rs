//! Runs in a sandbox, and leads a port on its loopback to a socket that auditdeck serves outside.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;

use super::proxy;
use super::routes::Endpoint;

/// Returns the port, which is a free one if `port` is 0.
pub fn start(port: u16, socket: &Path) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let port = listener.local_addr()?.port();
    relay(listener, socket.into(), None);
    Ok(port)
}

/// Many programs never ask a proxy for a loopback address, so each such endpoint gets its own port in here.
pub fn start_tunnels(private: &[Endpoint], proxy_socket: &Path) {
    for endpoint in private {
        if let Some(Ok(listener)) =
            endpoint.loopback().map(|address| TcpListener::bind((address, endpoint.port)))
        {
            relay(listener, proxy_socket.into(), Some(endpoint.clone()));
        }
    }
}

/// Passes connections to `socket`: as they are, or as a tunnel to `endpoint`.
fn relay(listener: TcpListener, socket: PathBuf, endpoint: Option<Endpoint>) {
    let pass = |client: TcpStream, socket: PathBuf, endpoint: Option<Endpoint>| -> io::Result<()> {
        let mut outside = UnixStream::connect(socket)?;
        if let Some(endpoint) = endpoint {
            write!(outside, "CONNECT {endpoint} HTTP/1.1\r\n\r\n")?;
            if !proxy::read_head(&mut outside)?.starts_with(b"HTTP/1.1 200") {
                return Ok(());
            }
        }
        proxy::splice(&outside, &client);
        Ok(())
    };
    thread::spawn(move || {
        let mut has_reported = false;
        for client in listener.incoming() {
            let (socket, endpoint) = (socket.clone(), endpoint.clone());
            // At the limit on threads the connection is dropped, and its owner tries again.
            let served = client
                .and_then(|client| thread::Builder::new().spawn(move || pass(client, socket, endpoint)));
            if let Err(error) = served {
                if !std::mem::replace(&mut has_reported, true) {
                    let _ =
                        writeln!(io::stderr(), "the relay to the proxy cannot accept a connection: {error}");
                }
                thread::sleep(proxy::ACCEPT_PAUSE);
            }
        }
    });
}
