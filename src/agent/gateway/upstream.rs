//! Where requests go, and the key that goes with them.

use std::net::IpAddr;
use std::str::FromStr;
use std::{env, fmt};

use hyper::Uri;
use serde::{Deserialize, Serialize};

use crate::agent::Agent;

/// What the container has in place of the key.
pub const PLACEHOLDER_KEY: &str = "auditdeck-keeps-the-key-outside";

/// The base URL of a model's API.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Upstream(Uri);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UpstreamError {
    #[error("expected a URL such as https://llm.example.com, with no query")]
    NotUrl,
    #[error("the URL may not hold a user or a password; the key comes from the environment")]
    Credentials,
    #[error("only a loopback address may use http, which would send the key unencrypted")]
    Unencrypted,
}

impl Upstream {
    pub fn of_maker(agent: Agent) -> Self {
        Self(Uri::from_static(match agent {
            Agent::Claude => "https://api.anthropic.com",
            Agent::Codex => "https://api.openai.com",
        }))
    }

    pub fn host(&self) -> &str {
        self.0.host().unwrap_or_default()
    }

    pub(super) fn uri(&self) -> &Uri {
        &self.0
    }

    pub(super) fn is_encrypted(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    /// Anthropic's base URLs are written without the `/v1` that `path` starts with, and OpenAI's with it.
    pub(super) fn join(&self, path: &str) -> String {
        let base = self.to_string();
        let has_version = self.0.path().trim_end_matches('/').ends_with("/v1");
        format!("{}{path}", base.strip_suffix("/v1").filter(|_| has_version).unwrap_or(&base))
    }
}

impl FromStr for Upstream {
    type Err = UpstreamError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let upstream = Self(text.trim().parse().map_err(|_| UpstreamError::NotUrl)?);
        let (uri, host) = (&upstream.0, upstream.host());
        let is_loopback = host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
        match uri.scheme_str() {
            _ if uri.authority().is_some_and(|it| it.as_str().contains('@')) => {
                Err(UpstreamError::Credentials)
            }
            _ if host.is_empty() || uri.query().is_some() => Err(UpstreamError::NotUrl),
            Some("http") if !is_loopback => Err(UpstreamError::Unencrypted),
            Some("http" | "https") => Ok(upstream),
            _ => Err(UpstreamError::NotUrl),
        }
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.to_string().trim_end_matches('/'))
    }
}

impl TryFrom<String> for Upstream {
    type Error = UpstreamError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Upstream> for String {
    fn from(upstream: Upstream) -> Self {
        upstream.to_string()
    }
}

/// It has no `Display`, `Debug` or `Serialize`, so that it cannot end up in a message or a file.
#[derive(Clone)]
pub struct ApiKey(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("{0} is not set; export your API key under that name")]
    Missing(&'static str),
    #[error("{0} holds a character that no API key has; export the key alone")]
    Malformed(&'static str),
}

impl ApiKey {
    pub fn variable(agent: Agent) -> &'static str {
        match agent {
            Agent::Claude => "ANTHROPIC_API_KEY",
            Agent::Codex => "OPENAI_API_KEY",
        }
    }

    pub fn from_environment(agent: Agent) -> Result<Self, KeyError> {
        Self::new(agent, &env::var_os(Self::variable(agent)).unwrap_or_default().to_string_lossy())
    }

    /// For a gateway that is only probed.
    pub fn placeholder() -> Self {
        Self(PLACEHOLDER_KEY.into())
    }

    pub(super) fn new(agent: Agent, value: &str) -> Result<Self, KeyError> {
        match value.trim() {
            "" => Err(KeyError::Missing(Self::variable(agent))),
            key if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Self(key.into())),
            _ => Err(KeyError::Malformed(Self::variable(agent))),
        }
    }

    pub(super) fn reveal(&self) -> &str {
        &self.0
    }
}
