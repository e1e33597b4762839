//! The files that the ledger's checks give as their evidence.

use std::os::unix::fs::MetadataExt;

use super::{CrossCheck, named};
use crate::audit::run::Run;
use crate::audit::run::excerpt::Step;
use crate::audit::run::layout::{self, LEDGER};
use crate::audit::run::schema::Key;
use crate::audit::validate::{Item, Place, Rule, Subject};
use crate::base::files::{OpenDirectory, ReadError};
use crate::base::text::UntrustedText;

enum Flaw {
    Outside,
    Missing,
    Empty,
    Link,
    HardLink,
    NotRegular,
    Unreadable(ReadError),
}

impl CrossCheck<'_> {
    pub(super) fn artifacts(&mut self) {
        for unit in self.ledger.into_iter().flat_map(|ledger| &ledger.units) {
            for (age, work) in unit.all_work().enumerate() {
                for (index, check) in work.checks.iter().enumerate() {
                    let Some(path) = &check.artifact else { continue };
                    let Some(flaw) = flaw(self.run, check.agent.as_ref(), path) else { continue };
                    let attempt = age.checked_sub(1).map(|attempt| Step::Entry(Key::Attempts, attempt));
                    let within = [Step::Entry(Key::LocalChecks, index), Step::Field(Key::Artifact)];
                    let steps: Vec<_> = attempt.into_iter().chain(within).collect();
                    self.note(Rule::ArtifactFile, |rule| {
                        let (place, what) = (Place::within(LEDGER, &unit.excerpt, &steps), flaw.words());
                        let message = format!("the artifact {} {what}", named(path));
                        let item =
                            Item::new(rule, Subject::Unit(unit.id.clone()), place, message, flaw.fix());
                        if matches!(flaw, Flaw::Unreadable(_)) { item.unevaluated() } else { item }
                    });
                }
            }
        }
    }
}

fn flaw(run: &Run, agent: Option<&UntrustedText>, path: &UntrustedText) -> Option<Flaw> {
    let path = path.raw();
    // A check that names no agent is an error already, and may have any agent's directory.
    let agent = agent.map(UntrustedText::raw).or_else(|| path.split('/').nth(1)).unwrap_or_default();
    if !layout::is_artifact_of(agent, path) || path.split('/').any(|name| name == "..") {
        return Some(Flaw::Outside);
    }
    // The inventory holds the regular files that lie behind no symlink, though not the hidden or the deep ones.
    let listed = run.inventory().file(path).map(|file| Ok((file.size, file.links)));
    let found = listed.unwrap_or_else(|| {
        let info = OpenDirectory::open(&run.location.path)?.file(path)?.metadata()?;
        Ok((info.len(), info.nlink()))
    });
    match found {
        Ok((0, _)) => Some(Flaw::Empty),
        Ok((_, links)) => (links > 1).then_some(Flaw::HardLink),
        Err(ReadError::Missing | ReadError::NotDirectory) => Some(Flaw::Missing),
        Err(ReadError::Link) => Some(Flaw::Link),
        Err(ReadError::NotRegular) => Some(Flaw::NotRegular),
        Err(error) => Some(Flaw::Unreadable(error)),
    }
}

impl Flaw {
    fn words(&self) -> String {
        match self {
            Self::Outside => "is outside its agent's artifacts directory".into(),
            Self::Missing => "is missing".into(),
            Self::Empty => "is empty".into(),
            Self::Link => "is a symlink, or lies behind one".into(),
            Self::HardLink => "is a hard link, so it can be changed under another name".into(),
            Self::NotRegular => "is not a regular file".into(),
            Self::Unreadable(error) => format!("could not be looked at: {error}"),
        }
    }

    fn fix(&self) -> &'static str {
        match self {
            Self::Missing => {
                "Copy agents/ along with the run, or have the check run again and its output promoted."
            }
            Self::Unreadable(_) => "Check its path and its permissions.",
            _ => "Do not rely on it. Have the check run again and its output promoted.",
        }
    }
}
