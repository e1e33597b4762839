//! The slow work behind the app's effects, as plain functions and types that return events. The runtime calls
//! them on worker threads, and the deck's tests call them directly.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;

use crate::audit::compare::Union;
use crate::audit::repository::Identity;
use crate::audit::run::Run;
use crate::audit::run::catalogue::{Catalogue, Listing};
use crate::audit::run::locate::Location;
use crate::audit::source::{NoTarget, Target, highlight};
use crate::audit::validate::Checker;
use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::text::{self, UntrustedText};
use crate::base::throttle::Backoff;
use crate::deck::app::checks::Checks;
use crate::deck::app::earlier_runs::EarlierRuns;
use crate::deck::app::event::{Content, Event, FileRequest, Urgency};
use crate::deck::app::launcher::Confirmed;
use crate::review::coverage::{Coverage, TreeCache};
use crate::review::repro::{self, At, Comparison, Harness, Inputs, Order, Prepared};
use crate::review::session::{Session, exact_record};
use crate::review::standing::Earlier;
use crate::review::triage::Decisions;
use crate::sandbox::{self, Attachment, BackendKind, Choices, Freshness, Settings};

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_HEX_BYTES: usize = 1 << 16;

/// Source is delivered twice: plain at once, and again when it is highlighted.
pub fn fetch(request: &FileRequest, session: &Session, run: &Path, mut send: impl FnMut(Event)) {
    let mut deliver = |content| send(Event::Fetched(request.clone(), content));
    match request {
        FileRequest::Source(target, cited) => match target.read(cited) {
            Ok(file) => {
                deliver(Ok(Content::Source { lines: highlight::plain(&file.text), file: file.clone() }));
                deliver(Ok(Content::Source { lines: highlight::highlight(cited.raw(), &file.text), file }));
            }
            Err(error) => deliver(Err(anyhow!("{cited} in {}: {error}", text::path(&target.root)))),
        },
        FileRequest::Receipt { id, since } => {
            let outline = session.evidence(id).and_then(|new| match since {
                Some(old) => Ok(Comparison::of(&session.evidence(old)?, &new).outline()),
                None => Ok(new.outline()),
            });
            deliver(outline.map(Content::Outline));
        }
        FileRequest::Poc { folder, .. } => deliver(super::pocs::commands(folder)),
        FileRequest::PocReceipt { id, before } => deliver(super::pocs::runs(session, id, before.as_ref())),
        FileRequest::RunFile(file) => {
            deliver(run_file(run, &file.path).map_err(|error| anyhow!("{}: {error}", text::path(&file.path))))
        }
    }
}

/// Keeps a run's earlier runs for as long as that run is open and its repository has the same members.
#[derive(Default)]
pub struct EarlierReader(Option<(RunAndMembers, Arc<Earlier>)>);

type RunAndMembers = (PathBuf, Vec<Identity>);

impl EarlierReader {
    pub fn read(&mut self, Snapshot { session, run, decisions }: &Snapshot) -> Event {
        let of = (run.location.path.clone(), decisions.repository.members.clone());
        self.0.take_if(|(known, _)| *known != of);
        let (_, runs) = self.0.get_or_insert_with(|| (of, Arc::new(session.earlier(run, decisions))));
        Event::EarlierRuns(
            run.location.path.clone(),
            Arc::new(EarlierRuns::of(Arc::clone(runs), run, decisions)),
        )
    }
}

fn run_file(run: &Path, path: &Path) -> Result<Content, ReadError> {
    let mut bytes = Vec::new();
    OpenDirectory::open(run)?.file(path)?.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let decoded = files::decode(bytes[..bytes.len().min(MAX_TEXT_BYTES)].to_vec());
    // A log with a few stray bytes is still text.
    let is_binary =
        decoded.text.contains('\0') || decoded.text.matches('\u{fffd}').count() * 10 > decoded.text.len();
    Ok(if is_binary {
        Content::Binary {
            cut: bytes.len() > MAX_HEX_BYTES,
            bytes: bytes[..bytes.len().min(MAX_HEX_BYTES)].to_vec(),
        }
    } else {
        Content::Text { cut: bytes.len() > MAX_TEXT_BYTES, text: decoded.text.into() }
    })
}

pub fn compare(session: &Session, old: &Location, new: &Location) -> Event {
    let comparison = session.without_chosen_target().comparison(Run::load(old), Run::load(new));
    Event::Compared(comparison.map(Arc::new))
}

pub fn load_union(session: &Session, location: &Location) -> Event {
    let history = session.without_chosen_target().history(&Run::load(location));
    Event::UnionLoaded(Arc::new(Union::of(history.runs)))
}

pub fn coverage(
    run: &Run,
    decisions: &Decisions,
    target: &Result<Target, NoTarget>,
    cache: &mut TreeCache,
) -> Event {
    Event::Coverage(run.location.path.clone(), Coverage::of(run, decisions, target, cache).map(Arc::new))
}

pub fn prove(target: Option<PathBuf>, freshness: Freshness) -> Event {
    let settings = Settings::load(target.as_deref(), Choices::default());
    let proven = settings.and_then(|settings| sandbox::prove(&settings, Attachment::Terminal, freshness));
    Event::Proved(target, proven.map(|proven| Box::new(proven.proof().clone())).map_err(Into::into))
}

/// Lists the runs, less and less often while they stay the same.
pub struct RunLister {
    session: Session,
    catalogue: Catalogue,
    backoff: Backoff,
    last: Option<Vec<Listing>>,
}

impl RunLister {
    pub fn new(session: &Session) -> Self {
        let backoff = Backoff::new(Duration::from_secs(4), Duration::from_secs(30));
        Self {
            session: session.without_chosen_target(),
            catalogue: Catalogue::default(),
            backoff,
            last: None,
        }
    }

    /// `None` if nothing has changed, or if it is too soon to look again.
    pub fn list(&mut self, open: &Run, urgency: Urgency) -> Option<Event> {
        if urgency == Urgency::Routine && !self.backoff.is_due() {
            return None;
        }
        let mut listings = self.catalogue.list(&self.session.finder, Some(open));
        self.backoff.record(self.last.as_ref() != Some(&listings)).then(|| {
            self.last = Some(listings.clone());
            self.session.label(&mut listings);
            Event::Listed(listings)
        })
    }
}

#[derive(Default)]
pub struct RunChecker {
    checker: Checker,
    last: Option<(PathBuf, Arc<Checks>)>,
}

impl RunChecker {
    /// `None` if the report is the same as the last one.
    pub fn check(&mut self, run: &Run, target: &Result<Target, NoTarget>) -> Option<Event> {
        let (path, checks) =
            (run.location.path.clone(), Arc::new(Checks::of(self.checker.check(run, target))));
        let last = self.last.replace((path.clone(), Arc::clone(&checks)));
        let is_same = last.is_some_and(|(last_path, last)| last_path == path && last.report == checks.report);
        (!is_same).then_some(Event::Checked(path, checks))
    }
}

/// The open run as it was when a job was started, for the jobs that lead up to a launch.
pub struct Snapshot {
    pub session: Session,
    pub run: Arc<Run>,
    pub decisions: Arc<Decisions>,
}

impl Snapshot {
    /// Unless `choices` says otherwise, `/src` is writable wherever it can be.
    pub fn prepare(
        &self,
        fingerprint: &UntrustedText,
        at: Option<At>,
        mut choices: Choices,
    ) -> anyhow::Result<Prepared> {
        let record = exact_record(&self.run, &self.decisions, fingerprint)?;
        let subject = self.session.subject(&self.run, record, &self.decisions.repository)?;
        if choices.writable.is_none() {
            let settings = Settings::load(Some(&subject.target.root), choices.clone())?;
            choices.writable = Some(settings.can_be_writable());
        }
        repro::prepare(subject, at, choices, Attachment::Terminal)
    }

    pub fn list_harnesses(&self) -> Event {
        // Without an archive there are none, and `prepare` tells the user why.
        let archive = self.session.archive(&self.decisions.repository);
        Event::Harnesses(archive.map(|archive| archive.harnesses()).unwrap_or_default())
    }

    /// Creates the record's harness if it has none, and returns its path.
    pub fn start_harness(
        &self,
        fingerprint: &UntrustedText,
        copy_of: Option<&Harness>,
    ) -> anyhow::Result<PathBuf> {
        let archive = self.session.archive(&self.decisions.repository)?;
        let harness = match copy_of {
            Some(other) => archive.copy_harness(other, fingerprint),
            None => archive.start_harness(exact_record(&self.run, &self.decisions, fingerprint)?),
        };
        Ok(harness?.path)
    }

    /// Reads the harness and the payloads.
    pub fn order(&self, confirmed: &Confirmed) -> anyhow::Result<Order> {
        let subject = &confirmed.prepared.subject;
        let mut inputs = match &confirmed.stored {
            Some(receipt) => self.session.evidence(receipt)?.order().inputs,
            None => {
                let takes_files = confirmed.prepared.proof().backend != BackendKind::Wrapper;
                let harness = subject.archive.harness(&subject.fingerprint);
                let harness =
                    harness.filter(|_| takes_files && confirmed.has_harness).map(|harness| harness.path);
                Inputs::of(
                    exact_record(&self.run, &self.decisions, &subject.fingerprint)?,
                    harness.as_deref(),
                )?
            }
        };
        if let Some(receipt) = &confirmed.overlay_of {
            inputs.overlay = self.session.evidence(receipt)?.order().inputs.overlay;
        }
        let Confirmed { command, keep, accepts_weaker_limits, .. } = confirmed.clone();
        Ok(Order { command, inputs, keep, accept_weaker_limits: accepts_weaker_limits })
    }
}

/// The absolute path of a cited file, for the editor.
pub fn source_path(target: &Result<Target, NoTarget>, file: &UntrustedText) -> anyhow::Result<PathBuf> {
    let target = target.as_ref().map_err(|why| anyhow!("{why}"))?;
    target.resolve(file).map_err(|error| anyhow!("{file}: {error}"))
}

/// The same for a file of the run, which must be one that the deck itself would read.
pub fn run_file_path(run: &Path, path: &Path) -> anyhow::Result<PathBuf> {
    let opened = OpenDirectory::open(run).and_then(|directory| directory.file(path));
    opened.map(|_| run.join(path)).map_err(|error| anyhow!("{}: {error}", text::path(path)))
}
