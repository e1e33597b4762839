//! Which requests may reach ttyd.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{AUTHORIZATION, HOST, HeaderName, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{Method, Request};

use crate::base::text;

pub struct Password(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Page,
    Token,
    Terminal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Refusal {
    #[strum(to_string = "Open this page as localhost or 127.0.0.1.")]
    Host,
    #[strum(to_string = "Another site's page may not use the deck.")]
    Origin,
    #[strum(to_string = "It needs the password that `auditdeck --web` printed.")]
    Password,
    #[strum(to_string = "There is no such page.")]
    Path,
}

impl Password {
    /// 122 bits from the system's generator.
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// Opens the terminal's WebSocket in place of the password, which cannot be worked out from it.
    pub fn ticket(&self) -> String {
        text::sha256(format!("ticket {}", self.0))
    }

    /// With any user name. Digests are compared, so the time that it takes tells nothing of the password.
    fn is_in(&self, authorization: &str) -> bool {
        let given = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
        let given = given.and_then(|(_, encoded)| String::from_utf8(STANDARD.decode(encoded).ok()?).ok());
        given.is_some_and(|it| {
            it.split_once(':').is_some_and(|(_, it)| text::sha256(it) == text::sha256(&self.0))
        })
    }
}

pub fn check<B>(request: &Request<B>, password: &Password) -> Result<Resource, Refusal> {
    let header =
        |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    // Any other name may have been pointed here by DNS rebinding. The port is free, since `ssh -L` may change it.
    let is_loopback = |host: &&str| {
        let name = host.parse::<Authority>().map(|it| it.host().to_ascii_lowercase());
        !host.contains('@')
            && name.is_ok_and(|name| ["localhost", "127.0.0.1", "[::1]"].contains(&name.as_str()))
    };
    let host = header(HOST).filter(is_loopback).ok_or(Refusal::Host)?;
    let is_own_page = header(ORIGIN).map(|origin| origin.eq_ignore_ascii_case(&format!("http://{host}")));
    if is_own_page == Some(false) {
        return Err(Refusal::Origin);
    }
    let (path, query) = (request.uri().path(), request.uri().query());
    let has_ticket =
        path == "/ws" && query.is_some_and(|it| text::sha256(it) == text::sha256(password.ticket()));
    if !has_ticket && !header(AUTHORIZATION).is_some_and(|it| password.is_in(it)) {
        return Err(Refusal::Password);
    }
    // ttyd's page takes settings from the query, file transfers among them, so no link may have one.
    match (request.method(), path, query) {
        (&Method::GET, "/", None) => Ok(Resource::Page),
        (&Method::GET, "/token", None) => Ok(Resource::Token),
        (&Method::GET, "/ws", _) => is_own_page.map(|_| Resource::Terminal).ok_or(Refusal::Origin),
        _ => Err(Refusal::Path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_decks_own_page_gets_in_with_the_password() {
        let (own, right) = (Some("http://localhost:9"), Some("me:secret"));
        let [terminal, page] =
            ["/ws", "/"].map(|path| format!("{path}?{}", Password("secret".into()).ticket()));
        for (path, host, origin, credentials, expected) in [
            ("/", "localhost:9", None, right, Ok(Resource::Page)),
            ("/token", "[::1]:9", None, Some(":secret"), Ok(Resource::Token)),
            ("/ws", "localhost:9", own, right, Ok(Resource::Terminal)),
            (&terminal, "localhost:9", own, None, Ok(Resource::Terminal)),
            (&terminal, "localhost:9", Some("http://a.test"), None, Err(Refusal::Origin)),
            (&page, "localhost:9", own, None, Err(Refusal::Password)),
            ("/ws?guess", "localhost:9", own, None, Err(Refusal::Password)),
            ("/ws", "localhost:9", None, right, Err(Refusal::Origin)),
            ("/ws", "localhost:9", Some("http://localhost:8"), right, Err(Refusal::Origin)),
            ("/ws", "localhost:9", Some("null"), right, Err(Refusal::Origin)),
            ("/ws", "a.test:9", Some("http://a.test:9"), right, Err(Refusal::Host)),
            ("/", "localhost.a.test", None, right, Err(Refusal::Host)),
            ("/", "a.test@localhost", None, right, Err(Refusal::Host)),
            ("/ws", "localhost:9", own, None, Err(Refusal::Password)),
            ("/", "localhost:9", None, Some("secret:"), Err(Refusal::Password)),
            ("/", "localhost:9", None, Some("me:secre"), Err(Refusal::Password)),
            ("/?enableZmodem=1", "localhost:9", None, right, Err(Refusal::Path)),
        ] {
            let authorization = credentials.map(|it| format!("Basic {}", STANDARD.encode(it)));
            let headers = [(HOST, Some(host)), (ORIGIN, origin), (AUTHORIZATION, authorization.as_deref())];
            let present = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
            let request = present.fold(Request::get(path), |it, (name, value)| it.header(name, value));
            let checked = check(&request.body(()).unwrap(), &Password("secret".into()));
            assert_eq!(checked, expected, "{path} {host} {origin:?} {credentials:?}");
        }
    }
}
