//! Which code a PoC runs against: a target, one of its revisions, and perhaps a patch.

use std::convert::Infallible;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::patch::Patch;
use super::store::PocStore;
use crate::audit::source::Target;
use crate::base::text::{self, UntrustedText};
use crate::review::repro::{Checkout, Revision, Subject, resolve_revision};
use crate::sandbox::Choices;

/// A target, with the sandbox to run in and the place for receipts.
#[derive(Clone, Debug)]
pub struct Site {
    /// Its commit is the audited one, if there is a run.
    pub target: Target,
    pub run: Option<UntrustedText>,
    /// `None` to leave no receipt.
    pub store: Option<PocStore>,
    pub choices: Choices,
    /// The user's yes to a sandbox that needs consent.
    pub accept_weaker_limits: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// The audited commit, or with no run HEAD.
    Commit,
    Worktree,
    /// Whatever git takes for a commit.
    Named(String),
}

impl FromStr for Place {
    type Err = Infallible;

    fn from_str(word: &str) -> Result<Self, Infallible> {
        Ok(match word.to_ascii_lowercase().as_str() {
            "commit" => Self::Commit,
            "worktree" => Self::Worktree,
            _ => Self::Named(word.into()),
        })
    }
}

/// Its files stay in place until the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Source {
    pub revision: Revision,
    /// What to know about it.
    pub notes: Vec<UntrustedText>,
    pub(super) checkout: Option<Arc<Checkout>>,
    pub(super) patch: Option<Arc<Patch>>,
}

impl Site {
    /// The subject's record is not used, so this serves every PoC of its run.
    pub fn of(subject: &Subject, choices: Choices) -> Self {
        let store = Some(PocStore::of(&subject.archive));
        Self {
            target: subject.target.clone(),
            run: Some(subject.run.clone()),
            store,
            choices,
            accept_weaker_limits: false,
        }
    }

    /// May block for seconds. With no `place` it takes the audited commit where that is available, else the working tree.
    pub fn source(&self, place: Option<&Place>) -> Result<Source> {
        let Target { root, commit: audited, was_dirty } = &self.target;
        let named = |name: &str| {
            let commit = resolve_revision(root, name);
            let checkout = commit.and_then(|it| Checkout::at(root, &it));
            checkout.with_context(|| format!("the revision {} is unavailable", text::one_line(name)))
        };
        let mut notes = Vec::new();
        let checkout = match place {
            Some(Place::Worktree) => None,
            Some(Place::Named(name)) => Some(named(name)?),
            Some(Place::Commit) if self.run.is_none() => Some(named("HEAD")?),
            Some(Place::Commit) => Some(Checkout::of(&self.target)?),
            None if self.run.is_none() => None,
            None => Checkout::of(&self.target)
                .inspect_err(|why| notes.push(format!("This is the working tree, because {why:#}.").into()))
                .ok(),
        };
        let Some(checkout) = checkout else {
            return Ok(Source { revision: Revision::of_worktree(root), notes, checkout: None, patch: None });
        };
        if *was_dirty
            && audited.as_ref().is_some_and(|it| checkout.commit.to_string().starts_with(&it.to_string()))
        {
            notes.push("The audit saw changes that this commit does not hold.".into());
        }
        if checkout.submodules > 0 {
            notes.push(
                format!("The copy leaves {} empty.", text::count(checkout.submodules, "submodule")).into(),
            );
        }
        let revision = Revision::Commit { commit: checkout.commit.clone() };
        Ok(Source { revision, notes, checkout: Some(Arc::new(checkout)), patch: None })
    }

    /// `source` with the patch in `file`.
    pub fn patched(&self, source: &Source, file: &Path) -> Result<Source> {
        let root = source.checkout.as_ref().map_or(&self.target.root, |it| &it.path);
        Ok(Source { patch: Some(Arc::new(Patch::apply(file, root)?)), ..source.clone() })
    }
}
