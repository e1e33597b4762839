//! Which backend runs a command, and where its programs come from.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::sandbox::error::InvalidValue;

pub const DEFAULT_IMAGE: &str = "debian:12-slim";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "snake_case", try_from = "String")]
#[strum(serialize_all = "snake_case")]
pub enum BackendKind {
    #[value(alias = "bwrap")]
    Bubblewrap,
    Docker,
    Podman,
    Wrapper,
}

impl TryFrom<String> for BackendKind {
    type Error = InvalidValue;

    fn try_from(name: String) -> Result<Self, InvalidValue> {
        clap::ValueEnum::from_str(name.trim(), true).map_err(|_| {
            InvalidValue(format!("unknown backend {name:?}; choose bubblewrap, docker, podman or wrapper"))
        })
    }
}

/// Where the programs and libraries in the sandbox come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "source", rename_all = "snake_case")]
pub enum Toolchain {
    Host { extra: Vec<PathBuf> },
    Image { name: String, id: String, extra: Vec<PathBuf> },
    Wrapper { path: PathBuf },
}

impl fmt::Display for Toolchain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extra = match self {
            Self::Host { extra } => {
                formatter.write_str("the host's /usr")?;
                extra
            }
            Self::Image { name, id, extra } => {
                let short: String = id.trim_start_matches("sha256:").chars().take(12).collect();
                write!(formatter, "the image {} ({})", text::one_line(name), text::one_line(&short))?;
                extra
            }
            Self::Wrapper { path } => return write!(formatter, "whatever {} provides", text::path(path)),
        };
        extra.iter().try_for_each(|dir| write!(formatter, ", with the host's {}", text::path(dir)))
    }
}
