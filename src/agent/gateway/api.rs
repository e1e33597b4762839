//! What differs between the makers' APIs: paths, headers and the form of an error.

use hyper::header::{self, HeaderMap, HeaderName, HeaderValue, InvalidHeaderValue};
use hyper::{Method, Uri};
use serde_json::json;

use super::check::Rules;
use super::event::{Refusal, name};
use super::rules;
use super::upstream::ApiKey;
use crate::agent::Agent;

/// Claude Code adds it to every path.
const ONLY_QUERY: &str = "beta=true";

/// The headers that go upstream. One that ends in `-` stands for all that start with it.
const REQUEST_HEADERS: &[&str] = &[
    "accept",
    "user-agent",
    "anthropic-",
    "x-app",
    "x-claude-code-",
    "x-stainless-",
    "openai-beta",
    "originator",
    "session-id",
    "thread-id",
    "x-client-request-id",
    "x-codex-",
    "x-openai-",
];
const RESPONSE_HEADERS: &[&str] = &[
    "content-type",
    "content-encoding",
    "request-id",
    "x-request-id",
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
    "anthropic-",
    "openai-model",
    "x-codex-",
    "x-ratelimit-",
    "x-reasoning-included",
];
/// A header with one of these words in its name carries a credential, or says whose account is meant.
const ACCOUNT_WORDS: &[&str] = &[
    "account",
    "auth",
    "authorization",
    "key",
    "organization",
    "profile",
    "project",
    "secret",
    "token",
    "workspace",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Messages,
    Responses,
}

pub struct Route {
    /// With its query.
    pub path: String,
    /// False for counting tokens, which is free.
    pub is_metered: bool,
}

impl Api {
    pub fn of(agent: Agent) -> Self {
        match agent {
            Agent::Claude => Self::Messages,
            Agent::Codex => Self::Responses,
        }
    }

    pub fn rules(self) -> &'static Rules {
        match self {
            Self::Messages => &rules::messages::RULES,
            Self::Responses => &rules::responses::RULES,
        }
    }

    /// Paths are compared as they are written, so no escape or `..` can lead elsewhere.
    pub fn route(self, method: &Method, uri: &Uri) -> Result<Route, Refusal> {
        let refusal = || Refusal::Path(name(&format!("{method} {uri}")));
        let is_metered = match (self, uri.path()) {
            _ if method != Method::POST || uri.authority().is_some() => return Err(refusal()),
            _ if uri.query().is_some_and(|query| query != ONLY_QUERY) => return Err(refusal()),
            (Self::Messages, "/v1/messages")
            | (Self::Responses, "/v1/responses" | "/v1/responses/compact") => true,
            (Self::Messages, "/v1/messages/count_tokens") => false,
            _ => return Err(refusal()),
        };
        Ok(Route { path: uri.to_string(), is_metered })
    }

    pub fn request_headers(self, inside: &HeaderMap, key: &ApiKey) -> Result<HeaderMap, InvalidHeaderValue> {
        let mut headers = listed(inside, REQUEST_HEADERS);
        // With another character set, the upstream would read other text than was checked.
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // The meter has to read the response.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let (name, mut value) = match self {
            Self::Messages => (HeaderName::from_static("x-api-key"), HeaderValue::try_from(key.reveal())?),
            Self::Responses => {
                (header::AUTHORIZATION, HeaderValue::try_from(format!("Bearer {}", key.reveal()))?)
            }
        };
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(headers)
    }

    pub fn error_body(self, kind: &str, message: &str) -> String {
        let message = format!("auditdeck's gateway: {message}");
        match self {
            Self::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
            Self::Responses => json!({"error": {"type": kind, "code": kind, "message": message}}),
        }
        .to_string()
    }
}

pub fn response_headers(upstream: &HeaderMap) -> HeaderMap {
    listed(upstream, RESPONSE_HEADERS)
}

fn listed(headers: &HeaderMap, list: &[&str]) -> HeaderMap {
    let passes = |name: &str| {
        list.iter().any(|entry| if entry.ends_with('-') { name.starts_with(entry) } else { name == *entry })
            && !name.split(['-', '_']).any(|word| ACCOUNT_WORDS.contains(&word))
    };
    headers
        .iter()
        .filter(|(name, _)| passes(name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
