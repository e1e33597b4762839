//! Stands between the browser and ttyd, which listens on a private socket and trusts whatever comes from there.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, UnixStream};
use tokio::sync::Semaphore;

use super::access::{self, Password, Refusal, Resource};
use crate::base::log::LogError;

/// ttyd takes this header as proof that the proxy has checked the password.
pub const USER_HEADER: &str = "x-user";

const MAX_CONNECTIONS: usize = 128;
const MAX_PAGE_BYTES: usize = 16 << 20;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);

/// Of the browser's headers only these go on, so ttyd never sees the password.
const FORWARDED: [HeaderName; 7] = [
    header::HOST,
    header::ORIGIN,
    header::CONNECTION,
    header::UPGRADE,
    header::SEC_WEBSOCKET_KEY,
    header::SEC_WEBSOCKET_VERSION,
    header::SEC_WEBSOCKET_PROTOCOL,
];

const CONTENT_SECURITY_POLICY: &str = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'";

type Answer = Response<Full<Bytes>>;

pub struct Proxy {
    pub socket: PathBuf,
    pub password: Password,
}

impl Proxy {
    pub async fn serve(self, listener: TcpListener) -> Result<Infallible> {
        let (proxy, slots) = (Arc::new(self), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        loop {
            let slot = Arc::clone(&slots).acquire_owned().await?;
            let Some((stream, _)) = listener.accept().await.or_log("accept a browser's connection") else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            stream.set_nodelay(true).or_log("send keys without delay");
            let proxy = Arc::clone(&proxy);
            tokio::spawn(async move {
                let service =
                    service_fn(|request| async { Ok::<_, Infallible>(proxy.answer(request).await) });
                let mut server = hyper::server::conn::http1::Builder::new();
                server.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
                if let Err(error) =
                    server.serve_connection(TokioIo::new(stream), service).with_upgrades().await
                {
                    tracing::debug!("a browser's connection ended: {error}");
                }
                drop(slot);
            });
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Answer {
        let mut answer = match access::check(&request, &self.password) {
            Ok(resource) => (self.forward(request, resource).await).unwrap_or_else(|error| {
                plain(StatusCode::BAD_GATEWAY, format!("ttyd did not answer: {error}"))
            }),
            Err(refusal) => refuse(refusal),
        };
        let headers = answer.headers_mut();
        headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_SECURITY_POLICY));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        answer
    }

    async fn forward(&self, mut request: Request<Incoming>, resource: Resource) -> Result<Answer> {
        let mut onward = Request::get(request.uri().path()).header(USER_HEADER, "operator");
        for (name, value) in request.headers().iter().filter(|(name, _)| FORWARDED.contains(name)) {
            onward = onward.header(name, value);
        }
        let stream = TokioIo::new(UnixStream::connect(&self.socket).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection.with_upgrades());
        let mut response = sender.send_request(onward.body(Full::<Bytes>::default())?).await?;
        if resource == Resource::Terminal && response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let (browser, ttyd) = (hyper::upgrade::on(&mut request), hyper::upgrade::on(&mut response));
            tokio::spawn(async move {
                let (mut browser, mut ttyd) = (TokioIo::new(browser.await?), TokioIo::new(ttyd.await?));
                anyhow::Ok(tokio::io::copy_bidirectional(&mut browser, &mut ttyd).await?)
            });
            return Ok(response.map(|_| Full::default()));
        }
        let (mut head, body) = response.into_parts();
        let body = Limited::new(body, MAX_PAGE_BYTES).collect().await.map_err(|error| anyhow!(error))?;
        let mut body = String::from_utf8(body.to_bytes().into())?;
        if resource == Resource::Page {
            let script = include_str!("page.js").replace("@TICKET@", &self.password.ticket());
            body = body.replacen("<script", &format!("<script>{script}</script><script"), 1);
        }
        head.headers.remove(header::CONTENT_LENGTH);
        Ok(Response::from_parts(head, body.into()))
    }
}

fn plain(status: StatusCode, text: String) -> Answer {
    let mut answer = Response::new(text.into());
    *answer.status_mut() = status;
    answer.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    answer
}

fn refuse(refusal: Refusal) -> Answer {
    tracing::info!("refused a browser's request: {refusal:?}");
    let status = match refusal {
        Refusal::Host | Refusal::Origin => StatusCode::FORBIDDEN,
        Refusal::Password => StatusCode::UNAUTHORIZED,
        Refusal::Path => StatusCode::NOT_FOUND,
    };
    let mut answer = plain(status, format!("{refusal}\n"));
    if refusal == Refusal::Password {
        answer
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"auditdeck\""));
    }
    answer
}
