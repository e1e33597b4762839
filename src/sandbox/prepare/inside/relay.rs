//! Gives a package manager an HTTP proxy on loopback, which leads to the socket of auditdeck's own.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result};

use super::SOCKET;
use crate::sandbox::network::routes::Endpoint;
use crate::sandbox::prepare::proxy;
use crate::sandbox::types::PROXY_DIR;

/// Returns the proxy's URL. `private` are the endpoints that the user allowed to be private.
pub fn start(private: &[Endpoint]) -> Result<String> {
    // Go never asks a proxy for a loopback address, so a mirror there gets the same port in here.
    for endpoint in private {
        if let Some(Ok(listener)) =
            endpoint.loopback().map(|address| TcpListener::bind((address, endpoint.port)))
        {
            relay(listener, Some(endpoint.clone()));
        }
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
    let url = format!("http://{}", listener.local_addr()?);
    relay(listener, None);
    Ok(url)
}

/// Passes connections to the proxy: as they are, or as a tunnel to `endpoint`.
fn relay(listener: TcpListener, endpoint: Option<Endpoint>) {
    let pass = |client: TcpStream, endpoint: Option<Endpoint>| -> io::Result<()> {
        let mut proxy_dir = UnixStream::connect(Path::new(PROXY_DIR).join(SOCKET))?;
        if let Some(endpoint) = endpoint {
            write!(proxy_dir, "CONNECT {endpoint} HTTP/1.1\r\n\r\n")?;
            if !proxy::read_head(&mut proxy_dir)?.starts_with(b"HTTP/1.1 200") {
                return Ok(());
            }
        }
        proxy::splice(&proxy_dir, &client);
        Ok(())
    };
    thread::spawn(move || {
        let mut has_reported = false;
        for client in listener.incoming() {
            let endpoint = endpoint.clone();
            // At the limit on threads the connection is dropped, and its owner tries again.
            let served =
                client.and_then(|client| thread::Builder::new().spawn(move || pass(client, endpoint)));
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
