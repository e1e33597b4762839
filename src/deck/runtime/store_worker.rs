//! The thread that talks to the decision store. Errands run in order, so an undo or an export sees every
//! decision made before it, and a lock or a slow disk never holds up a key.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};

use super::{Message, Outbox};
use crate::audit::repository::Relation;
use crate::audit::run::Run;
use crate::base::text::{self, UntrustedText, count};
use crate::deck::app::event::{Destination, Event, Exportable, Request, StoreJob};
use crate::review::export::{self, Document, Export};
use crate::review::repro::Archive;
use crate::review::session::Session;
use crate::review::triage::basis::{Basis, CitedCode};
use crate::review::triage::entry::{Act, Entry};
use crate::review::triage::{Decisions, exchange};

pub enum StoreRequest {
    /// The open run as it is now.
    Follow(Arc<Run>),
    ForgetTarget,
    /// Looks whether someone else has written.
    Refresh,
    /// Reads decisions and receipts again, regardless.
    Publish,
    Job(StoreJob),
}

/// Changes whenever anyone stores a decision or a receipt.
type Stamp = (Option<(SystemTime, u64)>, Option<SystemTime>);

pub struct StoreHandle {
    requests: mpsc::Sender<StoreRequest>,
    thread: JoinHandle<()>,
}

struct StoreWorker {
    session: Session,
    run: Arc<Run>,
    code: CitedCode,
    /// As last published.
    decisions: Arc<Decisions>,
    stamp: Stamp,
    /// This deck's changes to the open repository, oldest first.
    undoable: Vec<Vec<Entry>>,
    outbox: Outbox,
}

impl StoreHandle {
    /// With the decisions as they stand, for the first frame.
    pub fn open(session: Session, run: Arc<Run>, outbox: Outbox) -> (Self, Arc<Decisions>) {
        let (requests, queue) = mpsc::channel();
        let code = session.cited_code(&run);
        let mut worker = StoreWorker {
            session,
            run,
            code,
            decisions: Arc::default(),
            stamp: (None, None),
            undoable: Vec::new(),
            outbox,
        };
        let decisions = worker.read_afresh();
        let thread = std::thread::spawn(move || queue.into_iter().for_each(|request| worker.run(request)));
        (Self { requests, thread }, decisions)
    }

    pub fn send(&self, request: StoreRequest) {
        let _ = self.requests.send(request);
    }

    /// Waits for the requests that are still queued.
    pub fn close(self) {
        drop(self.requests);
        let _ = self.thread.join();
    }
}

fn for_user<T>(outcome: anyhow::Result<T>) -> Result<T, String> {
    outcome.map_err(|error| format!("{error:#}"))
}

impl StoreWorker {
    fn run(&mut self, request: StoreRequest) {
        match request {
            StoreRequest::Follow(run) => self.follow(run),
            StoreRequest::ForgetTarget => self.session.chosen_target = None,
            StoreRequest::Refresh if self.stamp == self.stamp() => {}
            StoreRequest::Refresh | StoreRequest::Publish => self.publish(),
            StoreRequest::Job(job) => self.perform(job),
        }
    }

    fn perform(&mut self, job: StoreJob) {
        let answer = match job {
            StoreJob::Record(requests) => Event::Recorded(for_user(self.record(requests))),
            StoreJob::Undo => Event::Undone(for_user(self.undo())),
            StoreJob::Import(path) => Event::Told(for_user(self.import(&path))),
            StoreJob::Export { what, options, to } => match (self.compose(what, &options), to) {
                (Ok(document), Destination::Clipboard) => {
                    return drop(self.outbox.send(Message::Copy(document.content)));
                }
                (Ok(document), Destination::File(path)) => Event::Told(for_user(self.save(&document, &path))),
                (Err(error), _) => Event::Told(for_user(Err(error))),
            },
        };
        self.publish();
        let _ = self.outbox.send(Message::Event(answer));
    }

    fn follow(&mut self, run: Arc<Run>) {
        let is_same = run.location == self.run.location
            && run.contents.findings.is_same(&self.run.contents.findings)
            && run.contents.metadata.is_same(&self.run.contents.metadata);
        let before = self.decisions.repository.identity.clone();
        self.code.aim_at(self.session.target(&run).ok());
        self.run = run;
        if !is_same {
            self.publish();
        }
        if self.decisions.repository.relation(&before) != Relation::Same {
            self.undoable.clear();
        }
    }

    fn stamp(&self) -> Stamp {
        (self.session.store().stamp(), Archive::stamp(self.session.data.as_deref()))
    }

    fn decisions(&mut self) -> Decisions {
        self.session.decisions_with(&self.run, &mut self.code)
    }

    fn read_afresh(&mut self) -> Arc<Decisions> {
        self.stamp = self.stamp();
        self.decisions = Arc::new(self.decisions());
        Arc::clone(&self.decisions)
    }

    fn publish(&mut self) {
        let decisions = self.read_afresh();
        let _ = self.outbox.send(Message::Event(Event::Decisions(self.run.location.path.clone(), decisions)));
    }

    fn record(&mut self, requests: Vec<(UntrustedText, Request)>) -> anyhow::Result<String> {
        let act = |(fingerprint, request): (UntrustedText, Request)| {
            let act = match request {
                Request::Other(act) => act,
                Request::Decide(state, receipt) => {
                    let record =
                        crate::review::session::find_record(&self.run, &self.decisions, fingerprint.raw())?;
                    Act::decide(state, Basis::of(record, &self.run, &mut self.code), None, receipt)
                }
            };
            Ok((fingerprint, act))
        };
        let acts = requests.into_iter().map(act).collect::<anyhow::Result<_>>()?;
        let entries = self.session.store().append(&self.run, &self.session.repository(&self.run)?, acts)?;
        let told = describe(&entries);
        self.undoable.push(entries);
        Ok(told)
    }

    fn undo(&mut self) -> anyhow::Result<(String, UntrustedText)> {
        let Some(entries @ [first, ..]) = self.undoable.last().map(Vec::as_slice) else {
            bail!(
                "nothing to undo: this deck has changed nothing (`auditdeck triage undo` reaches further back)"
            );
        };
        let undoing =
            entries.iter().map(|entry| (entry.fingerprint.clone(), Act::Undo { undoes: entry.id.clone() }));
        self.session.store().append(&self.run, &self.session.repository(&self.run)?, undoing.collect())?;
        let told = (format!("undone: {}", describe(entries)), first.fingerprint.clone());
        self.undoable.pop();
        Ok(told)
    }

    fn import(&self, path: &Path) -> anyhow::Result<String> {
        // Standard input and a FIFO would wait for ever.
        let path = crate::base::paths::expand_home(path);
        ensure!(path.is_file(), "{}: no such file", text::path(&path));
        let imported =
            exchange::import(&self.session.store(), &self.session.repository(&self.run)?, &path, &[])?;
        Ok([imported.summary].into_iter().chain(imported.conflicts).collect::<Vec<_>>().join("; "))
    }

    fn compose(&mut self, what: Exportable, options: &export::Options) -> anyhow::Result<Document> {
        match what {
            Exportable::Document(format) => {
                let decisions = self.decisions();
                Export { run: &self.run, decisions: &decisions, options, baseline: None }.render(format)
            }
            Exportable::Decisions => {
                let content = exchange::write(&self.session.store(), &self.session.repository(&self.run)?)?;
                Ok(Document { content, remarks: Vec::new() })
            }
        }
    }

    fn save(&self, document: &Document, path: &Path) -> anyhow::Result<String> {
        let path = std::path::absolute(crate::base::paths::expand_home(path))?;
        let name = text::path(&path);
        let folder = path.parent().unwrap_or(&path).canonicalize().with_context(|| name.clone())?;
        ensure!(
            !self.session.is_audited(&self.run, &folder),
            "{name}: the deck never writes into the target or a run; the command line can, with --output"
        );
        let mut file =
            OpenOptions::new().write(true).create_new(true).open(&path).with_context(|| name.clone())?;
        let written = file.write_all(document.content.as_bytes());
        written.inspect_err(|_| drop(std::fs::remove_file(&path))).with_context(|| name.clone())?;
        Ok([format!("wrote {name}")].iter().chain(&document.remarks).cloned().collect::<Vec<_>>().join("; "))
    }
}

fn describe(entries: &[Entry]) -> String {
    let what =
        entries.first().map(|entry| text::one_line(&text::shorten(&entry.act.describe(), 70)).into_owned());
    match entries {
        [only] => format!("{} · {}", what.unwrap_or_default(), only.fingerprint),
        _ => format!("{} · {}", what.unwrap_or_default(), count(entries.len(), "record")),
    }
}
