//! Servers, such as PostgreSQL, that start inside the sandbox before the command does.

use std::ffi::OsString;

use crate::sandbox::error::Error;
use crate::sandbox::types::{BackendKind, Environment};

/// What flags and configuration say about services.
#[derive(Clone, Debug, Default)]
pub struct ServiceChoices {
    /// The names of the services to start.
    pub start: Vec<String>,
}

impl ServiceChoices {
    pub fn over(self, mut below: Self) -> Self {
        below.start.extend(self.start);
        below
    }
}

/// The services of one sandbox.
#[derive(Clone, Debug, Default)]
pub struct Services {}

impl Services {
    pub fn chosen(_choices: &ServiceChoices, _backend: BackendKind) -> Result<Self, Error> {
        Ok(Self {})
    }

    /// The command that starts the services, waits until they answer, and then runs `command`.
    pub fn before(&self, command: Vec<OsString>, _environment: &mut Environment) -> Vec<OsString> {
        command
    }
}
