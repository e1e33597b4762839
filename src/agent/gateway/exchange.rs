//! Sends an admitted request upstream, and relays the response.
//!
//! A response is read to its end even if the client has gone. Its counts come last, so hanging up just before them
//! would otherwise be a way to spend without being metered.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::timeout;

use super::api::{self, Api, Route};
use super::client::Client;
use super::event::{Event, Failure};
use super::meter::{Meter, Ticket};
use super::response::{Reading, StreamReader};
use super::upstream::ApiKey;

/// Longer than either maker lets a request stay silent.
const UPSTREAM_TIMEOUT: Duration = Duration::from_mins(15);
/// A client that reads nothing for this long counts as gone.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_WHOLE_BYTES: usize = 16 << 20;
const CHUNKS_IN_FLIGHT: usize = 4;

pub type Reply = Response<Either<Full<Bytes>, Relayed>>;

pub struct Forwarder {
    pub api: Api,
    pub client: Client,
    pub key: ApiKey,
    pub meter: Arc<Meter>,
}

pub struct Admitted {
    pub route: Route,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The body's share of the memory for requests.
    pub memory: OwnedSemaphorePermit,
    pub ticket: Ticket,
}

impl Forwarder {
    pub async fn forward(&self, request: Admitted, reply: oneshot::Sender<Reply>) {
        let Admitted { route, headers, body, memory, mut ticket } = request;
        let sent = self.send(&route, &headers, body).await;
        drop((headers, memory));
        let (head, body) = match sent {
            Ok(response) => response.into_parts(),
            Err(failure) => {
                if failure == Failure::Cut && route.is_metered {
                    drop(ticket)
                } else {
                    ticket.fail()
                }
                return drop(reply.send(self.failed(failure)));
            }
        };
        let answer = |body| {
            let mut answer = Response::new(body);
            (*answer.status_mut(), *answer.headers_mut()) =
                (head.status, api::response_headers(&head.headers));
            answer
        };
        let is_billed = head.status.is_success() && route.is_metered;
        let content_type =
            head.headers.get(header::CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
        if is_billed && content_type.to_ascii_lowercase().starts_with(b"text/event-stream") {
            let (sender, receiver) = mpsc::channel(CHUNKS_IN_FLIGHT);
            drop(reply.send(answer(Either::Right(Relayed(receiver)))));
            return self.relay(body, sender, ticket).await;
        }
        let whole = timeout(UPSTREAM_TIMEOUT, Limited::new(body, MAX_WHOLE_BYTES).collect()).await;
        let whole = whole.ok().and_then(Result::ok).map(|it| it.to_bytes());
        if is_billed {
            ticket.update(&Reading::of_whole(whole.as_deref().unwrap_or_default()));
            drop(ticket);
        } else {
            ticket.fail();
        }
        drop(reply.send(match whole {
            Some(whole) if head.status.is_success() => answer(Either::Left(whole.into())),
            None if head.status.is_success() => self.failed(Failure::Cut),
            // The programs go by an error's wording, so it stays as it is, unless it quotes the key.
            error => {
                let seconds =
                    head.headers.get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
                let (status, retry_after) = (head.status.as_u16(), seconds.map(Duration::from_secs));
                (self.meter.report)(Event::Upstream(Failure::Status { status, retry_after }));
                let text = String::from_utf8_lossy(error.as_deref().unwrap_or_default());
                answer(Either::Left(text.replace(self.key.reveal(), "[key]").into()))
            }
        }));
    }

    /// [`Failure::Cut`] if the upstream may have the request.
    async fn send(
        &self,
        route: &Route,
        inside: &HeaderMap,
        body: Bytes,
    ) -> Result<Response<Incoming>, Failure> {
        let unreachable = |error: anyhow::Error| Failure::Unreachable(error.root_cause().to_string());
        let headers = self.api.request_headers(inside, &self.key).map_err(|it| unreachable(it.into()))?;
        let response = self.client.post(&route.path, headers, body).map_err(|it| unreachable(it.into()))?;
        match timeout(UPSTREAM_TIMEOUT, response).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) if error.is_connect() => Err(unreachable(error.into())),
            _ => Err(Failure::Cut),
        }
    }

    async fn relay(&self, mut body: Incoming, client: mpsc::Sender<io::Result<Bytes>>, ticket: Ticket) {
        let (mut reader, mut client, mut ticket) = (StreamReader::default(), Some(client), Some(ticket));
        let is_broken = loop {
            let chunk = match timeout(UPSTREAM_TIMEOUT, body.frame()).await {
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(None) => break false,
                _ => break true,
            };
            reader.feed(&chunk);
            ticket.iter_mut().for_each(|ticket| ticket.update(&reader.reading));
            // The total must be up to date before the client sees the end, and sends its next request.
            ticket.take_if(|_| reader.reading.has_ended);
            if let Some(sender) = &client
                && sender.send_timeout(Ok(chunk), CLIENT_TIMEOUT).await.is_err()
            {
                client = None;
            }
        };
        reader.finish();
        ticket.into_iter().for_each(|mut ticket| ticket.update(&reader.reading));
        if !reader.reading.has_ended || reader.reading.has_failed {
            (self.meter.report)(Event::Upstream(Failure::Cut));
        }
        if let Some(sender) = client.filter(|_| is_broken && !reader.reading.has_ended) {
            drop(sender.send_timeout(Err(io::ErrorKind::UnexpectedEof.into()), CLIENT_TIMEOUT).await);
        }
    }

    /// Both programs retry after this status.
    fn failed(&self, failure: Failure) -> Reply {
        let reply = self.error(StatusCode::BAD_GATEWAY, "api_error", &failure.to_string());
        (self.meter.report)(Event::Upstream(failure));
        reply
    }

    pub fn error(&self, status: StatusCode, kind: &str, message: &str) -> Reply {
        let mut reply = Response::new(Either::Left(self.api.error_body(kind, message).into()));
        *reply.status_mut() = status;
        reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if status.is_client_error() {
            reply.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        }
        reply
    }
}

/// A stream's chunks, on their way to the client.
pub struct Relayed(mpsc::Receiver<io::Result<Bytes>>);

impl Body for Relayed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context).map_ok(Frame::data)
    }
}
