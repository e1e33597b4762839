//! Serves the socket. A request is read whole, checked and admitted before anything goes upstream.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::net::UnixListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::{sleep, timeout};

use super::check::check;
use super::event::{Event, Refusal};
use super::exchange::{Admitted, Forwarder, Reply};
use super::meter::{Meter, Stop};
use crate::base::log::LogError;

/// Anthropic's own limit.
pub const MAX_BODY_BYTES: usize = 32 << 20;
/// For all bodies together. Further requests wait.
const MAX_BODIES_BYTES: usize = 2 * MAX_BODY_BYTES;
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_CONNECTIONS: usize = 256;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// After this many, requests that fail the check are no longer reported.
const MAX_REPORTS: usize = 100;
/// How long a stop waits for the responses under way, which then need no estimate.
const GRACE: Duration = Duration::from_secs(1);
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(10);

struct Server {
    forwarder: Forwarder,
    memory: Arc<Semaphore>,
    reports: AtomicUsize,
}

pub async fn serve(listener: UnixListener, forwarder: Forwarder, stop: oneshot::Receiver<()>) {
    let meter = forwarder.meter.clone();
    let server = Server { forwarder, memory: Arc::new(Semaphore::new(MAX_BODIES_BYTES)), reports: 0.into() };
    tokio::spawn(flush(meter.clone()));
    tokio::select! {
        () = Arc::new(server).accept(listener) => {}
        _ = stop => {}
    }
    meter.set_holding(true);
    let ended = async {
        while meter.traffic().open > 0 {
            sleep(PAUSE).await;
        }
    };
    let _ = timeout(GRACE, ended).await;
}

/// A killed process loses no line. This bounds what a power failure loses, without making requests wait for the disk.
async fn flush(meter: Arc<Meter>) {
    loop {
        meter.written.notified().await;
        let flushed = meter.clone();
        let _ = tokio::task::spawn_blocking(move || flushed.flush()).await;
        sleep(FLUSH_INTERVAL).await;
    }
}

impl Server {
    async fn accept(self: Arc<Self>, listener: UnixListener) {
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(permit) = connections.clone().acquire_owned().await {
            let Some((stream, _)) = listener.accept().await.or_log("accept a connection to the gateway")
            else {
                sleep(FLUSH_INTERVAL).await;
                continue;
            };
            let server = self.clone();
            let service = service_fn(move |request| {
                let server = server.clone();
                async move { Ok::<_, Infallible>(server.answer(request).await.unwrap_or_else(|reply| *reply)) }
            });
            let connection = http1::Builder::new()
                .max_buf_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(stream), service);
            tokio::spawn(async move { drop((connection.await, permit)) });
        }
    }

    /// The error is the gateway's own answer.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply, Box<Reply>> {
        let (Forwarder { api, meter, .. }, (head, body)) = (&self.forwarder, request.into_parts());
        let refuse = |reason| Box::new(self.refuse(reason, &head.method));
        let route = api.route(&head.method, &head.uri).map_err(refuse)?;
        if head.headers.get_all(header::CONTENT_ENCODING).iter().any(|encoding| encoding != "identity") {
            return Err(refuse(Refusal::Compressed));
        }
        let (body, memory) = self.read(body).await.map_err(refuse)?;
        let checked = check(api.rules(), &body).map_err(refuse)?;
        let ticket = meter.admit(&checked, body.len()).await.map_err(|stop| Box::new(self.stop(stop)))?;
        // A task of its own goes on when the client hangs up, which drops this future.
        let (request, server) =
            (Admitted { route, headers: head.headers, body, memory, ticket }, self.clone());
        let (sender, reply) = oneshot::channel();
        tokio::spawn(async move { server.forwarder.forward(request, sender).await });
        reply.await.map_err(|_| {
            Box::new(self.forwarder.error(StatusCode::BAD_GATEWAY, "api_error", "it has stopped"))
        })
    }

    async fn read(&self, mut body: Incoming) -> Result<(Bytes, OwnedSemaphorePermit), Refusal> {
        let (too_large, size) = (Refusal::TooLarge(MAX_BODY_BYTES >> 20), body.size_hint());
        let most = size.upper().unwrap_or(MAX_BODY_BYTES as u64);
        if most > MAX_BODY_BYTES as u64 {
            return Err(too_large);
        }
        let mut memory =
            self.memory.clone().acquire_many_owned(most as u32).await.or(Err(Refusal::Incomplete))?;
        let mut bytes = Vec::with_capacity(size.lower() as usize);
        let read = async {
            while let Some(frame) = body.frame().await {
                let chunk = frame.or(Err(Refusal::Incomplete))?.into_data().unwrap_or_default();
                if bytes.len() + chunk.len() > MAX_BODY_BYTES {
                    return Err(too_large);
                }
                bytes.extend_from_slice(&chunk);
            }
            Ok(())
        };
        timeout(BODY_TIMEOUT, read).await.or(Err(Refusal::Incomplete))??;
        let used = memory.split(bytes.len()).unwrap_or(memory);
        Ok((bytes.into(), used))
    }

    fn refuse(&self, reason: Refusal, method: &Method) -> Reply {
        let (status, kind) = match reason {
            Refusal::Path(_) => (StatusCode::NOT_FOUND, "not_found_error"),
            Refusal::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "request_too_large"),
            _ => (StatusCode::BAD_REQUEST, "invalid_request_error"),
        };
        let reply = self.forwarder.error(status, kind, &format!("refused, because {reason}"));
        // Claude Code probes its base URL with HEAD, and a killed client leaves half a request.
        let is_notable = method != Method::HEAD && reason != Refusal::Incomplete;
        if is_notable && self.reports.fetch_add(1, Ordering::Relaxed) < MAX_REPORTS {
            tracing::warn!("the gateway refused a request: {reason}");
            (self.forwarder.meter.report)(Event::Refused { reason });
        }
        reply
    }

    /// The one answer after which both programs end without retrying.
    fn stop(&self, stop: Stop) -> Reply {
        let reply =
            self.forwarder.error(StatusCode::TOO_MANY_REQUESTS, "insufficient_quota", &stop.to_string());
        (self.forwarder.meter.report)(match stop {
            Stop::Cap => Event::CapReached,
            Stop::Unpriced(model) => Event::Unpriced { model },
            Stop::Unrecorded(error) => Event::MeterFailed(error.to_string()),
        });
        reply
    }
}
