//! What `sandbox.toml` says about services: the list `services`, and the `[service.NAME]` tables.

use std::num::NonZeroU16;

use serde::Deserialize;

use super::Variable;
use crate::sandbox::error::InvalidValue;
use crate::sandbox::services::{DEFAULT_TIMEOUT, Definition, Readiness};
use crate::sandbox::settings::Settings;
use crate::sandbox::types::Seconds;

const MAX_NAME_LENGTH: usize = 64;

impl Settings {
    /// The names of the services that start before a command, in order.
    pub fn services(&self) -> Vec<String> {
        self.services.names()
    }

    /// An outside wrapper cannot make `/src` writable.
    pub fn can_be_writable(&self) -> bool {
        self.backend != crate::sandbox::types::BackendKind::Wrapper
    }
}

/// It becomes the name of a directory in the sandbox.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = InvalidValue;

    fn try_from(name: String) -> Result<Self, InvalidValue> {
        let is_name = name.len() <= MAX_NAME_LENGTH
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_".contains(character));
        if is_name {
            Ok(Self(name))
        } else {
            Err(InvalidValue(format!(
                "{name:?} cannot name a service; use up to {MAX_NAME_LENGTH} letters, digits, - and _"
            )))
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    command: Script,
    port: Option<NonZeroU16>,
    ready: Option<Script>,
    setup: Option<Script>,
    timeout: Option<Seconds>,
    #[serde(default)]
    env: Vec<Assignment>,
}

impl TryFrom<Table> for Definition {
    type Error = InvalidValue;

    fn try_from(Table { command, port, ready, setup, timeout, env }: Table) -> Result<Self, InvalidValue> {
        let ready = match (port, ready) {
            (Some(port), None) => Readiness::Port(port.get()),
            (None, Some(script)) => Readiness::Script(script.0),
            _ => {
                return Err(InvalidValue(
                    "a service needs either `port` or `ready`, to tell when it answers".into(),
                ));
            }
        };
        Ok(Self {
            command: command.0,
            ready,
            setup: setup.map(|script| script.0),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            variables: env.into_iter().map(|Assignment(name, value)| (name, value)).collect(),
        })
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Script(String);

impl TryFrom<String> for Script {
    type Error = InvalidValue;

    fn try_from(script: String) -> Result<Self, InvalidValue> {
        if script.trim().is_empty() || script.contains('\0') {
            return Err(InvalidValue("a command cannot be empty or hold a NUL character".into()));
        }
        // A file with CRLF line ends has them in its multi-line strings too.
        Ok(Self(script.replace("\r\n", "\n")))
    }
}

/// A bare name would pass on a value of the host, which the system policy's `env` must be able to forbid.
#[derive(Deserialize)]
#[serde(try_from = "Variable")]
struct Assignment(String, String);

impl TryFrom<Variable> for Assignment {
    type Error = InvalidValue;

    fn try_from(Variable { name, value }: Variable) -> Result<Self, InvalidValue> {
        match value {
            Some(value) => Ok(Self(name, value)),
            None => Err(InvalidValue(format!("a service's variable needs a value; write {name}=value"))),
        }
    }
}
