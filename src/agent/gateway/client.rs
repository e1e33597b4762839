//! Connections to the upstream, through the operator's proxy and with the system's certificates.

use std::env;
use std::time::Duration;

use anyhow::{Context, ensure};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::{HeaderMap, Request};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{self, ResponseFuture};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::upstream::Upstream;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Shorter than servers keep an idle connection, so that no request is sent on one that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// Finds an upstream that has silently gone away.
const KEEPALIVE: Duration = Duration::from_secs(30);

type Sender = Box<dyn Fn(Request<Full<Bytes>>) -> ResponseFuture + Send + Sync>;

/// It follows no redirect, so the key goes to the upstream alone.
pub struct Client {
    upstream: Upstream,
    send: Sender,
}

impl Client {
    pub fn new(upstream: Upstream) -> anyhow::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        if !upstream.is_encrypted() {
            return Ok(Self { upstream, send: pooled(tcp) });
        }
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but the alternative is a large C library"
        )]
        let tls = || {
            HttpsConnectorBuilder::new()
                .with_provider_and_native_roots(rustls::crypto::ring::default_provider())
                .context(
                    "cannot load the trusted certificates; install ca-certificates, or set SSL_CERT_FILE",
                )
        };
        let to_upstream = tls()?.https_only().enable_http1();
        let send = match proxy_for(&upstream)? {
            None => pooled(to_upstream.wrap_connector(tcp)),
            Some(proxy) => {
                let to_proxy = tls()?.https_or_http().enable_http1().wrap_connector(tcp);
                let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
                if let Some(credentials) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                pooled(to_upstream.wrap_connector(tunnel))
            }
        };
        Ok(Self { upstream, send })
    }

    pub fn post(&self, path: &str, headers: HeaderMap, body: Bytes) -> hyper::http::Result<ResponseFuture> {
        let mut request = Request::post(self.upstream.join(path)).body(Full::new(body))?;
        *request.headers_mut() = headers;
        Ok((self.send)(request))
    }
}

fn pooled(connector: impl Connect + Clone + Send + Sync + 'static) -> Sender {
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    let client = builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).build(connector);
    Box::new(move |request| client.request(request))
}

/// `Matcher::from_env` would go around a proxy whose URL is mistyped. No error shows the URL, which may hold a password.
fn proxy_for(upstream: &Upstream) -> anyhow::Result<Option<Intercept>> {
    const EXPECTED: &str = "HTTPS_PROXY or ALL_PROXY: expected a URL such as http://proxy.example.com:3128";
    let first = |names: &[&str]| {
        names.iter().filter_map(|name| env::var(name).ok()).find(|it| !it.is_empty()).unwrap_or_default()
    };
    let matcher = Matcher::builder()
        .https(first(&["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]))
        .no(first(&["NO_PROXY", "no_proxy"]));
    let proxy = matcher.build_strict().ok().context(EXPECTED)?.intercept(upstream.uri());
    ensure!(proxy.iter().all(|it| matches!(it.uri().scheme_str(), Some("http" | "https"))), EXPECTED);
    Ok(proxy)
}
