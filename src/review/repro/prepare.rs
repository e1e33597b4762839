//! The slow first step: the checkout and the proof. No command of the user's runs yet.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::checkout::Checkout;
use super::{Archive, At, Evidence, Receipt, Revision};
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::source::Target;
use crate::base::log::LogError;
use crate::base::text::{self, UntrustedText};
use crate::sandbox::dependencies::Tested;
use crate::sandbox::{self, Attachment, BackendKind, Choices, Freshness, Proof, Proven, Settings};

/// What is being reproduced, and in which checkout.
#[derive(Clone, Debug)]
pub struct Subject {
    pub repo: UntrustedText,
    pub run: UntrustedText,
    pub fingerprint: UntrustedText,
    pub title: UntrustedText,
    pub target: Target,
    pub archive: Archive,
}

impl Subject {
    /// `chosen` is `--target`.
    pub fn of(run: &Run, record: &Finding, archive: Archive, chosen: Option<&Path>) -> Result<Self> {
        let target = Self::target_of(run, &archive, chosen)?;
        Ok(Self {
            repo: run.repo.clone(),
            run: run.name().into(),
            fingerprint: record.fingerprint.clone(),
            title: record.title.clone(),
            target,
            archive,
        })
    }

    pub fn target_of(run: &Run, archive: &Archive, chosen: Option<&Path>) -> Result<Target> {
        let target = Target::of(run, chosen)?;
        ensure!(
            !archive.repository.target_was_replaced || chosen.is_some(),
            "{} holds another repository than the one that was audited; name the checkout with --target",
            text::path(&target.root)
        );
        Ok(target)
    }

    /// For a rerun, which does not need the run to exist any more.
    pub fn of_receipt(chosen: Option<&Path>, evidence: &Evidence) -> Result<Self> {
        let Receipt { repo, run, fingerprint, title, target, audited_commit, audited_dirty, .. } =
            evidence.receipt.clone();
        let root = chosen.unwrap_or(&target);
        let root = root.canonicalize().with_context(|| {
            format!("cannot find the target {}; name the checkout with --target", text::path(root))
        })?;
        let target = Target { root, commit: audited_commit, was_dirty: audited_dirty };
        Ok(Self { archive: Archive::around(evidence), repo, run, fingerprint, title, target })
    }
}

/// Exactly where a command would run. It can launch any number of them, and clones share one checkout.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub subject: Subject,
    pub revision: Revision,
    pub clearance: Clearance,
    /// The names of the services that start before the command.
    pub services: Vec<String>,
    /// How the target's tests went when it was prepared.
    pub tested: Tested,
    /// What to know about the revision. The proof has the warnings about the mounts.
    pub notes: Vec<UntrustedText>,
    pub(super) proven: Proven,
    pub(super) checkout: Option<Arc<Checkout>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clearance {
    Ready,
    /// Some limits are weaker, and a launch needs [`super::Order::accept_weaker_limits`].
    NeedsConsent,
    Refused(UntrustedText),
}

impl Clearance {
    pub fn of(proven: &Proven) -> Self {
        match proven.accept() {
            Ok(_) => Self::Ready,
            Err(sandbox::Error::NeedsConsent(_)) => Self::NeedsConsent,
            Err(refusal) => Self::Refused(refusal.to_string().into()),
        }
    }
}

/// Blocks for seconds. Without `at`, it takes the commit where that is available and notes why it is not.
pub fn prepare(subject: Subject, at: Option<At>, flags: Choices, attachment: Attachment) -> Result<Prepared> {
    prepare_with(subject, at, flags, attachment, Freshness::Cached)
}

/// Like [`prepare`], for a launch that follows at once and scans the mounts for its own warnings.
pub fn prepare_to_launch(
    subject: Subject,
    at: Option<At>,
    flags: Choices,
    attachment: Attachment,
) -> Result<Prepared> {
    prepare_with(subject, at, flags, attachment, Freshness::CachedWithoutWarnings)
}

fn prepare_with(
    subject: Subject,
    at: Option<At>,
    flags: Choices,
    attachment: Attachment,
    freshness: Freshness,
) -> Result<Prepared> {
    let target = &subject.target;
    let settings = Settings::load(Some(&target.root), flags)?;
    let mut notes = Vec::new();
    let checkout = match at {
        Some(At::Commit) => Some(Checkout::of(target)?),
        Some(At::Worktree) => None,
        None => Checkout::of(target)
            .inspect_err(|why| notes.push(format!("This is the working tree, because {why:#}.")))
            .ok(),
    };
    let (revision, settings) = match &checkout {
        None => (Revision::of_worktree(&target.root), settings),
        Some(Checkout { path, commit, submodules, .. }) => {
            if target.was_dirty {
                notes.push("The audit saw changes that this commit does not hold.".into());
            }
            if *submodules > 0 {
                notes.push(format!("The copy leaves {} empty.", text::count(*submodules, "submodule")));
            }
            (Revision::Commit { commit: commit.clone() }, settings.mounting_copy(path)?)
        }
    };
    let proven = sandbox::prove(&settings, attachment, freshness)?;
    if proven.proof().backend == BackendKind::Wrapper {
        notes.push("An outside wrapper takes no harness or payloads, and lets no file out.".into());
    }
    let clearance = Clearance::of(&proven);
    let tested = settings.target().and_then(|root| Tested::load(root).or_log("read the target's tests"));
    let notes = notes.into_iter().map(UntrustedText::from).collect();
    Ok(Prepared {
        subject,
        revision,
        clearance,
        services: settings.services(),
        tested: tested.unwrap_or_default(),
        notes,
        proven,
        checkout: checkout.map(Arc::new),
    })
}

impl Prepared {
    /// The backend, limits, toolchain, controls and warnings.
    pub fn proof(&self) -> &Proof {
        self.proven.proof()
    }
}
