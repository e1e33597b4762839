//! The flags that say what a command finds when it starts: a writable `/src`, added files, and services.

use std::path::PathBuf;

use clap::Args;

use crate::sandbox::{Choices, ServiceChoices};

#[derive(Default, Args)]
pub struct Writing {
    /// Let the command write in /src; its changes are thrown away
    #[arg(long, short, overrides_with = "read_only")]
    writable: bool,
    /// Keep /src read-only, even if sandbox.toml has `writable = true`
    #[arg(long)]
    read_only: bool,
}

impl Writing {
    pub fn choice(&self) -> Option<bool> {
        (self.writable || self.read_only).then_some(self.writable)
    }
}

#[derive(Default, Args)]
pub struct Setup {
    /// Lay this directory's files over /src, which is then writable
    #[arg(long, value_name = "DIR", conflicts_with = "read_only")]
    pub overlay: Option<PathBuf>,
    /// Start postgres, redis or a service of sandbox.toml in the sandbox first; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    service: Vec<String>,
    /// Start no service but those that --service names
    #[arg(long)]
    no_services: bool,
}

impl Setup {
    /// `choices`, with what these flags add.
    pub fn choices(&self, choices: Choices) -> Choices {
        let services = ServiceChoices {
            start: self.service.clone(),
            only: self.no_services,
            ..ServiceChoices::default()
        };
        Choices { services, writable: self.overlay.as_ref().map(|_| true).or(choices.writable), ..choices }
    }
}
