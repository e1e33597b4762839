//! Where a fetch may go: what the user lists, and the rules that follow from it.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use serde::Deserialize;

use super::address::{self, Kind};
use crate::sandbox::ecosystem::Ecosystem;
use crate::sandbox::error::InvalidValue;

const HTTPS: u16 = 443;

/// The `[prepare]` table of `sandbox.toml`, and the flags of the same names.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Routes {
    pub mirror: BTreeMap<Ecosystem, Mirror>,
    pub allow: Vec<PublicEndpoint>,
    pub allow_private: Vec<Endpoint>,
}

impl Routes {
    pub fn over(self, mut below: Self) -> Self {
        below.mirror.extend(self.mirror);
        below.allow.extend(self.allow);
        below.allow_private.extend(self.allow_private);
        below
    }

    /// A mirror takes the place of the ecosystem's own hosts.
    pub fn rules(&self, ecosystem: Ecosystem) -> Rules {
        let mirror = self.mirror.get(&ecosystem);
        let usual = if mirror.is_some() { &[] } else { ecosystem.definition().hosts };
        let usual = usual.iter().map(|host| Endpoint { host: (*host).to_owned(), port: HTTPS });
        Rules {
            public: usual.chain(self.allow.iter().map(|it| it.0.clone())).collect(),
            private: mirror.map(|it| &it.endpoint).into_iter().chain(&self.allow_private).cloned().collect(),
        }
    }
}

/// A host in lower case, without brackets or a final dot, and a port.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    fn parse(text: &str, usual_port: u16) -> Result<Self, InvalidValue> {
        let (host, port) = match text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|port| *port != 0)),
            None => (text, Some(usual_port)),
        };
        let is_label = |label: &str| {
            (1..64).contains(&label.len())
                && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        let host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(address) => address.parse::<Ipv6Addr>().ok().map(|address| address.to_string()),
            None => Some(host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase())
                .filter(|name| name.len() < 254 && name.split('.').all(is_label)),
        };
        let endpoint = host.zip(port).map(|(host, port)| Self { host, port });
        endpoint.ok_or_else(|| InvalidValue(format!("{text:?} is not a HOST or HOST:PORT")))
    }

    /// The endpoint of a URL, and the rest from its path on.
    pub fn of_url(url: &str) -> Result<(Self, &str), InvalidValue> {
        let (port, rest) = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (HTTPS, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (80, rest),
            _ => return Err(InvalidValue("the URL must start with https:// or http://".into())),
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err(InvalidValue("the URL holds credentials, and a fetch gets none".into()));
        }
        Ok((Self::parse(authority, port)?, path))
    }

    /// Its address, if it names the machine that it is used on.
    pub fn loopback(&self) -> Option<IpAddr> {
        let host = if self.host == "localhost" { "127.0.0.1" } else { &self.host };
        host.parse().ok().filter(IpAddr::is_loopback)
    }

    pub fn authority(&self, usual_port: u16) -> String {
        let Self { host, port } = self;
        let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        if *port == usual_port { host } else { format!("{host}:{port}") }
    }
}

impl FromStr for Endpoint {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        Self::parse(text.trim(), HTTPS)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.authority(HTTPS))
    }
}

impl From<Endpoint> for String {
    fn from(endpoint: Endpoint) -> Self {
        endpoint.to_string()
    }
}

/// An endpoint whose host is a name.
#[derive(Clone, Debug, serde::Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PublicEndpoint(pub Endpoint);

impl FromStr for PublicEndpoint {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let endpoint: Endpoint = text.parse()?;
        if address::is_literal(&endpoint.host) {
            return Err(InvalidValue(format!(
                "{text:?} is an address; only a mirror or a private host may be one"
            )));
        }
        Ok(Self(endpoint))
    }
}

/// A registry to use in place of an ecosystem's own.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Mirror {
    /// Ends with a slash.
    pub url: String,
    pub endpoint: Endpoint,
}

impl FromStr for Mirror {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let url = text.trim().trim_start_matches("sparse+").trim_end_matches('/');
        let (endpoint, path) = Endpoint::of_url(url)?;
        // Go reads a comma or a bar as the start of another source.
        if !path.bytes().all(|it| it.is_ascii_graphic() && !b",|?#\"\\".contains(&it)) {
            return Err(InvalidValue("the URL must be a plain path, with no query".into()));
        }
        Ok(Self { url: format!("{url}/"), endpoint })
    }
}

macro_rules! read_through_from_str {
    ($($type:ty),*) => {$(
        impl TryFrom<String> for $type {
            type Error = InvalidValue;

            fn try_from(text: String) -> Result<Self, InvalidValue> {
                text.parse()
            }
        }
    )*};
}

read_through_from_str!(Endpoint, PublicEndpoint, Mirror);

/// What the proxy lets one fetch or one agent reach.
#[derive(Clone, Debug)]
pub struct Rules {
    public: Vec<Endpoint>,
    pub private: Vec<Endpoint>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it is an address, not a name")]
    Literal,
    #[error("it is not listed")]
    Unlisted,
    #[error("it resolves to the {1} address {0}")]
    Resolves(IpAddr, Kind),
    #[error("{0}")]
    Request(#[from] InvalidValue),
}

impl Rules {
    pub fn new(public: Vec<PublicEndpoint>, private: Vec<Endpoint>) -> Self {
        Self { public: public.into_iter().map(|it| it.0).collect(), private }
    }

    /// Asked before the name is resolved, since a look-up alone can carry data out.
    pub fn check_name(&self, endpoint: &Endpoint) -> Result<(), Refusal> {
        if self.private.contains(endpoint) || self.public.contains(endpoint) {
            Ok(())
        } else if address::is_literal(&endpoint.host) {
            Err(Refusal::Literal)
        } else {
            Err(Refusal::Unlisted)
        }
    }

    pub fn check_address(&self, endpoint: &Endpoint, address: IpAddr) -> Result<(), Refusal> {
        let is_private = self.private.contains(endpoint);
        match address::kind(address) {
            Kind::Public => Ok(()),
            Kind::Private | Kind::Loopback if is_private => Ok(()),
            kind => Err(Refusal::Resolves(address, kind)),
        }
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let private = self.private.iter().map(|endpoint| format!("{endpoint} (may be private)"));
        let all: Vec<_> = private.chain(self.public.iter().map(Endpoint::to_string)).collect();
        formatter.write_str(&all.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(toml: &str) -> Rules {
        toml::from_str::<Routes>(toml).unwrap().rules(Ecosystem::Pip)
    }

    fn name(rules: &Rules, endpoint: &str) -> Result<(), Refusal> {
        rules.check_name(&endpoint.parse().unwrap())
    }

    #[test]
    fn only_a_listed_name_and_port_pass() {
        let rules = rules("allow = ['Files.Example:8443']");
        for endpoint in ["pypi.org:443", "PyPI.org.", "files.example:8443"] {
            assert_eq!(name(&rules, endpoint), Ok(()), "{endpoint}");
        }
        for endpoint in ["pypi.org:22", "x.pypi.org", "pypi.org.example", "files.example", "index.crates.io"]
        {
            assert_eq!(name(&rules, endpoint), Err(Refusal::Unlisted), "{endpoint}");
        }
        for endpoint in ["8.8.8.8", "[::1]:443", "0X7F.1", "2130706433."] {
            assert_eq!(name(&rules, endpoint), Err(Refusal::Literal), "{endpoint}");
        }
    }

    #[test]
    fn only_a_host_listed_as_private_may_resolve_so() {
        let rules = rules("mirror.pip = 'http://mirror.example/simple'\nallow = ['files.example']");
        let admits = |endpoint: &str, address: &str| {
            rules.check_address(&endpoint.parse().unwrap(), address.parse().unwrap()).is_ok()
        };
        assert_eq!(name(&rules, "pypi.org"), Err(Refusal::Unlisted));
        assert!(admits("files.example", "1.1.1.1"));
        for address in ["10.0.0.5", "127.0.0.1", "fd12::1"] {
            assert!(admits("mirror.example:80", address) && !admits("files.example", address), "{address}");
        }
        for address in ["169.254.169.254", "::ffff:10.0.0.5", "0.0.0.0"] {
            assert!(!admits("mirror.example:80", address), "{address}");
        }
    }

    #[test]
    fn what_could_be_read_in_two_ways_is_a_mistake() {
        for text in
            ["", "a b", "a..b", "a:0", "a:99999", "::1", "[a]", "a/b", "u@a", "é.example", "*.example"]
        {
            assert!(text.parse::<Endpoint>().is_err(), "{text}");
        }
        assert!("10.0.0.1".parse::<PublicEndpoint>().is_err());
        for url in ["mirror.example", "ftp://a/", "https://u:secret@a/", "https://a/x,direct", "https://a?x"]
        {
            assert!(!url.parse::<Mirror>().unwrap_err().0.contains("secret"), "{url}");
        }
        assert_eq!("sparse+http://[::1]:81/i".parse::<Mirror>().unwrap().url, "http://[::1]:81/i/");
    }
}
