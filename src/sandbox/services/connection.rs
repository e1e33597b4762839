//! How a client reaches a database, and the variables that tell it.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;

use crate::sandbox::types::Environment;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static URL: LazyLock<Regex> = LazyLock::new(|| {
    let credentials = "(?:(?<user>[^:/]*)(?::(?<password>[^/]*))?@)?";
    let address = r"(?:\[[^\]]*\]|[^:/?]*)(?::(?<port>\d+))?";
    Regex::new(&format!("^[^:]*://{credentials}{address}(?:/(?<database>[^?#]*))?")).unwrap()
});

/// An empty string is a part that the connection does not have.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Connection {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    pub database: String,
}

/// The names under which clients look for each part of a connection.
pub struct Variables {
    pub url: &'static str,
    /// How the URL starts, if it is for this kind of server.
    pub scheme: &'static str,
    pub host: &'static [&'static str],
    pub port: &'static [&'static str],
    pub user: &'static [&'static str],
    pub password: &'static [&'static str],
    pub database: &'static [&'static str],
}

impl Variables {
    /// Each part comes from the URL, else from the first of its variables, else from `usual`. The host is
    /// always `usual`'s, since the sandbox reaches no other.
    pub fn read(&self, environment: &Environment, usual: Connection) -> Connection {
        let value = |name: &str| environment.get(name)?.to_str().filter(|value| !value.is_empty());
        let url =
            value(self.url).filter(|url| url.starts_with(self.scheme)).and_then(|url| URL.captures(url));
        let part = |group: &str, names: &[&str]| {
            let in_url = url.as_ref().and_then(|url| url.name(group)).filter(|part| !part.is_empty());
            let in_url =
                in_url.map(|part| percent_decode_str(part.as_str()).decode_utf8_lossy().into_owned());
            in_url.or_else(|| names.iter().find_map(|name| value(name)).map(str::to_owned))
        };
        Connection {
            host: usual.host,
            port: part("port", self.port).and_then(|port| port.parse().ok()).unwrap_or(usual.port),
            user: part("user", self.user).unwrap_or(usual.user),
            password: part("password", self.password).unwrap_or(usual.password),
            database: part("database", self.database).unwrap_or(usual.database),
        }
    }

    pub fn values(&self, scheme: &str, connection: &Connection) -> Vec<(String, String)> {
        let Connection { host, port, user, password, database } = connection;
        let escaped = |part| utf8_percent_encode(part, ESCAPED);
        let credentials = if password.is_empty() {
            String::new()
        } else {
            format!("{}:{}@", escaped(user), escaped(password))
        };
        let url = format!("{scheme}://{credentials}{host}:{port}/{}", escaped(database));
        let parts = [
            (&[self.url][..], &url),
            (self.host, host),
            (self.port, &port.to_string()),
            (self.user, user),
            (self.password, password),
            (self.database, database),
        ];
        let present = parts.into_iter().filter(|(_, value)| !value.is_empty());
        present
            .flat_map(|(names, value)| names.iter().map(|name| (name.to_string(), value.clone())))
            .collect()
    }
}
