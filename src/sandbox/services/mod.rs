//! Servers, such as PostgreSQL, that start inside the sandbox before the command does.
//!
//! A service is a few lines of shell that run as the sandbox's user, so it can do nothing that the command
//! could not, and it works under every backend.

mod built_in;
mod connection;

use std::collections::BTreeMap;
use std::ffi::OsString;

use indexmap::IndexSet;
use strum::VariantNames;

use self::built_in::BuiltIn;
use crate::base::text;
use crate::sandbox::error::Error;
use crate::sandbox::types::{BackendKind, Environment, Seconds};

const START: &str = include_str!("start.sh");

pub const DEFAULT_TIMEOUT: Seconds = Seconds(60);

/// What flags and configuration say about services.
#[derive(Clone, Debug, Default)]
pub struct ServiceChoices {
    /// The names of the services to start, in order.
    pub start: Vec<String>,
    /// `start` replaces the names of the layers below, instead of adding to them.
    pub only: bool,
    /// The tables of `sandbox.toml`. One may take the name of a built-in service.
    pub defined: BTreeMap<String, Definition>,
}

impl ServiceChoices {
    /// These services, and none that the configuration starts.
    pub fn only(start: Vec<String>) -> Self {
        Self { start, only: true, ..Self::default() }
    }

    pub fn over(self, mut below: Self) -> Self {
        if self.only {
            (below.start, below.only) = (Vec::new(), true);
        }
        below.start.extend(self.start);
        below.defined.extend(self.defined);
        below
    }

    /// The error suggests a name.
    pub(in crate::sandbox) fn require_known(&self, name: &str) -> Result<(), String> {
        self.find(name).map(drop)
    }

    fn find(&self, name: &str) -> Result<Service, String> {
        let defined = self.defined.get(name).cloned().map(Service::Defined);
        defined.or_else(|| name.parse().ok().map(Service::BuiltIn)).ok_or_else(|| {
            let names = BuiltIn::VARIANTS.iter().copied().chain(self.defined.keys().map(String::as_str));
            let fault = text::unknown("service", name, names);
            format!("{fault} Another service needs a [service.NAME] table in sandbox.toml")
        })
    }
}

/// How to start one service. Each script is for `sh -c`, and starts in `/src`.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(in crate::sandbox) command: String,
    pub(in crate::sandbox) ready: Readiness,
    /// Runs once, when the service is ready.
    pub(in crate::sandbox) setup: Option<String>,
    pub(in crate::sandbox) timeout: Seconds,
    pub(in crate::sandbox) variables: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub enum Readiness {
    /// Something listens on this TCP port.
    Port(u16),
    /// This script succeeds.
    Script(String),
}

impl Readiness {
    fn script(&self) -> String {
        match self {
            // The kernel's table needs no client program. 0A is the state LISTEN.
            Self::Port(port) => format!("grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"),
            Self::Script(script) => script.clone(),
        }
    }
}

#[derive(Clone, Debug)]
enum Service {
    BuiltIn(BuiltIn),
    Defined(Definition),
}

/// The services of one sandbox. They are no part of its proof, so choosing others costs no new probes.
#[derive(Clone, Debug, Default)]
pub struct Services {
    chosen: Vec<(String, Service)>,
    /// An outside wrapper takes no variables, so the command line has to set them.
    through_wrapper: bool,
}

impl Services {
    pub fn chosen(choices: &ServiceChoices, backend: BackendKind) -> Result<Self, Error> {
        let names: IndexSet<&String> = choices.start.iter().collect();
        let chosen = names.into_iter().map(|name| Ok((name.clone(), choices.find(name)?)));
        Ok(Self {
            chosen: chosen.collect::<Result<_, _>>().map_err(Error::Settings)?,
            through_wrapper: backend == BackendKind::Wrapper,
        })
    }

    pub fn names(&self) -> Vec<String> {
        self.chosen.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The command that starts the services, waits until they answer, and then runs `command`. Adds their
    /// variables to `environment`, except those that it has already.
    pub fn before(&self, command: Vec<OsString>, environment: &mut Environment) -> Vec<OsString> {
        if self.chosen.is_empty() {
            return command;
        }
        let mut words = Vec::from(["/bin/sh", "-c", START, "auditdeck"].map(String::from));
        let mut assignments = Vec::new();
        for (name, service) in &self.chosen {
            let Definition { command, ready, setup, timeout, variables } = match service {
                Service::BuiltIn(built_in) => built_in.definition(environment),
                Service::Defined(definition) => definition.clone(),
            };
            words.extend([
                name.clone(),
                command,
                ready.script(),
                setup.unwrap_or_default(),
                timeout.0.to_string(),
            ]);
            for (name, value) in variables {
                environment.entry(name).or_insert_with_key(|name| {
                    assignments.push(format!("{name}={value}"));
                    value.into()
                });
            }
        }
        words.push("--".into());
        if self.through_wrapper {
            words = [vec!["env".into()], assignments, words].concat();
        }
        words.into_iter().map(OsString::from).chain(command).collect()
    }
}
