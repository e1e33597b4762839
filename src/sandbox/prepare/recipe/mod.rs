//! How each package manager is made to fetch what is locked, and to run nothing.

mod cargo;
mod go;
mod npm;
mod pip;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::inside::{Job, Step};
use crate::base::files::{Folder, ReadError};
use crate::base::text;
use crate::sandbox::dependencies::{Ecosystem, Lock};
use crate::sandbox::network::routes::{Routes, Rules};

pub struct Recipe {
    pub ecosystem: Ecosystem,
    pub locks: Vec<Lock>,
    pub rules: Rules,
    /// False if the lock files name nothing from outside the target.
    pub has_packages: bool,
    /// The lock files that the user chose, which the next plan starts from.
    pub(super) named: Vec<PathBuf>,
    pub(super) left_out: Vec<String>,
    pub(super) job: Job,
}

impl Recipe {
    pub(super) fn of(
        ecosystem: Ecosystem,
        target: &Folder,
        locks: &[PathBuf],
        routes: &Routes,
    ) -> Result<Self> {
        let rules = routes.rules(ecosystem);
        let mut recipe = Self {
            ecosystem,
            locks: Vec::new(),
            rules,
            has_packages: false,
            named: Vec::new(),
            left_out: Vec::new(),
            job: Job::default(),
        };
        let write = match ecosystem {
            Ecosystem::Cargo => cargo::write,
            Ecosystem::Npm => npm::write,
            Ecosystem::Pip => pip::write,
            Ecosystem::Go => go::write,
        };
        write(&mut recipe, target, locks, routes.mirror.get(&ecosystem).map(|mirror| mirror.url.as_str()))?;
        Ok(recipe)
    }

    /// The text of a file whose change would make the dependencies stale.
    fn lock(&mut self, target: &Folder, path: &Path) -> Result<String> {
        let (lock, content) = Lock::read(target, path).map_err(|error| fault(path, error))?;
        if !self.locks.contains(&lock) {
            self.locks.push(lock);
        }
        Ok(content)
    }

    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.job.env.push((name.to_owned(), value.into()));
    }

    fn run(&mut self, folder: &Path, command: impl IntoIterator<Item = impl Into<String>>) {
        let command = command.into_iter().map(Into::into).collect();
        self.job.steps.push(Step { folder: folder.to_owned(), command, output: None });
    }
}

fn read(target: &Folder, path: &Path) -> Result<Option<String>> {
    match Lock::read(target, path) {
        Ok((_, content)) => Ok(Some(content)),
        Err(ReadError::Missing) => Ok(None),
        Err(error) => Err(fault(path, error)),
    }
}

fn fault(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{}: {}", text::path(path), text::one_line(&cause.to_string()))
}
