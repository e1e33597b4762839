//! The target of a command that takes it either as an argument or from the global `--target`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::base::text;

#[derive(clap::Args)]
pub struct TargetFlag {
    #[arg(from_global)]
    checkout: Option<PathBuf>,
}

impl TargetFlag {
    /// The directory that either names. Two different directories are an error.
    pub fn or_argument(self, argument: Option<PathBuf>) -> anyhow::Result<Option<PathBuf>> {
        if let (Some(flag), Some(argument)) = (&self.checkout, &argument) {
            let resolved = |dir: &Path| dir.canonicalize().ok();
            ensure!(
                resolved(flag) == resolved(argument),
                "--target {} and TARGET {} are different directories; give only one",
                text::path(flag),
                text::path(argument)
            );
        }
        Ok(argument.or(self.checkout))
    }

    pub fn required(self, argument: Option<PathBuf>) -> anyhow::Result<PathBuf> {
        self.or_argument(argument)?
            .context("no target was given; name its directory as TARGET or with --target")
    }

    pub fn is_given(&self) -> bool {
        self.checkout.is_some()
    }
}
