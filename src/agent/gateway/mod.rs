//! The contained agent's only way to its model: it checks each request, adds the API key, and meters the response.
//!
//! Everything that arrives on the socket is untrusted, since any code in the container can connect. A request is
//! forwarded byte for byte or not at all. Each module uses only those listed after it:
//!
//! | Module | Owns |
//! |---|---|
//! | `server` | the socket, and the way of a request until it is admitted |
//! | `exchange` | forwarding a request, and relaying its response |
//! | `meter` | the total, the caps and the meter's file |
//! | `response` | reading token counts from a response |
//! | `client` | TLS and the operator's proxy |
//! | `api` | each maker's paths, headers and errors |
//! | `rules`, `check` | what a request's body may hold, and the parser that enforces it |
//! | `caps`, `event`, `upstream` | shared values |

mod api;
mod caps;
mod check;
mod client;
mod event;
mod exchange;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod meter;
mod response;
mod rules;
mod server;
#[cfg(test)]
mod tests;
mod upstream;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::Context;
use tokio::sync::oneshot;

pub use self::caps::{Caps, Level, parse_dollars, parse_tokens};
#[cfg(test)]
use self::event::Refusal;
pub use self::event::{Event, Failure};
use self::meter::Meter;
pub use self::meter::Traffic;
pub use self::upstream::{ApiKey, KeyError, PLACEHOLDER_KEY, Upstream};
use super::Agent;
use super::usage::Prices;
use super::usage::spend::Spend;
use crate::base::socket::{self, SocketFile};
use crate::base::text;

pub struct Config {
    pub agent: Agent,
    pub upstream: Upstream,
    pub key: ApiKey,
    pub caps: Caps,
    pub prices: Prices,
    /// Made if it is missing. What it already holds counts against the caps.
    pub meter: PathBuf,
    pub socket: PathBuf,
}

/// Dropping it cuts the responses that are under way, and records their estimates.
pub struct Gateway {
    meter: Arc<Meter>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    _socket: SocketFile,
}

impl Gateway {
    /// `on_event` runs on the gateway's one thread, so it must not block.
    pub fn start(config: Config, on_event: impl Fn(Event) + Send + Sync + 'static) -> anyhow::Result<Self> {
        let Config { agent, upstream, key, caps, prices, meter, socket } = config;
        let client = client::Client::new(upstream)?;
        let meter = Meter::open(&meter, caps, prices, Box::new(on_event))
            .with_context(|| format!("cannot use the meter {}", text::path(&meter)))?;
        let (listener, socket_file) =
            socket::listen(&socket).with_context(|| format!("cannot listen on {}", text::path(&socket)))?;
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::UnixListener::from_std(listener) })?;
        let (meter, (stop, stopped)) = (Arc::new(meter), oneshot::channel());
        let forwarder = exchange::Forwarder { api: api::Api::of(agent), client, key, meter: meter.clone() };
        let thread = thread::Builder::new().name("gateway".into()).spawn(move || {
            runtime.block_on(server::serve(listener, forwarder, stopped));
            // A name lookup that hangs must not hold up the end.
            runtime.shutdown_background();
        })?;
        Ok(Self { meter, running: Some((stop, thread)), _socket: socket_file })
    }

    /// The responses that have ended, with those of earlier starts.
    pub fn spent(&self) -> Spend {
        self.meter.spent()
    }

    pub fn set_caps(&self, caps: Caps) {
        self.meter.set_caps(caps);
    }

    /// Makes new requests wait until [`Gateway::release`], as reaching three quarters of a cap also does.
    pub fn hold(&self) {
        self.meter.set_holding(true);
    }

    pub fn release(&self) {
        self.meter.set_holding(false);
    }

    pub fn traffic(&self) -> Traffic {
        self.meter.traffic()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
        self.meter.close();
    }
}
