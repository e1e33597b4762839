//! The errors of this layer. They can be serialized, since they cross from the supervisor to its caller.

use serde::{Deserialize, Serialize};

/// Why nothing ran, or why the sandbox broke down. Every message says what to do about it.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// A mistake in the configuration or the request, or a choice that the system policy forbids.
    #[error("{0}")]
    Settings(String),
    /// A directory may not be mounted.
    #[error("{0}")]
    MountRefused(String),
    /// The backend cannot start here.
    #[error("{0}")]
    Unavailable(String),
    /// A control failed, or one that is not a limit could not be evaluated.
    #[error("{0}")]
    Unproven(String),
    /// Only limits fall short, so the user's consent would allow the launch.
    #[error("{0}")]
    NeedsConsent(String),
    #[error("{0}")]
    Broken(String),
}

/// Why the value of a flag or of a configuration key cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(pub String);

/// Names the step that an unexpected error interrupted.
pub trait During<T> {
    fn during(self, step: &str) -> Result<T, Error>;
}

impl<T, E: std::fmt::Display> During<T> for Result<T, E> {
    fn during(self, step: &str) -> Result<T, Error> {
        self.map_err(|error| Error::Broken(format!("cannot {step}: {error}")))
    }
}
