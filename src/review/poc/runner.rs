//! Runs PoCs' trials, as many at once as there are cores, and turns their reports into receipts.

use std::env;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::folder::{OVERLAY, Poc};
use super::oracle::{Oracle, random_secret};
use super::receipt::{FORMAT, Output, Outputs, PocEvidence, PocReceipt, Purpose};
use super::source::{Site, Source};
use super::spec::Spec;
use super::verdict::{Facts, FixOutcome, Role, Strength, judge};
use crate::base::text::{self, UntrustedText};
use crate::review::repro::{ReceiptId, Temporary};
use crate::sandbox::trial::{Cancel, Files, Isolation, Phase, Report, Trial, Trials};
use crate::sandbox::{self, Attachment, Freshness, Proven, Settings};

const MAX_CAUSE_CHARACTERS: usize = 160;

/// `poc` is an index into the batch.
pub enum Progress<'a> {
    /// So many of its trials have ended. A check of a fix counts twice from 0.
    Trials { poc: usize, done: usize, all: usize },
    /// One run of it has ended.
    Ran { poc: usize, result: &'a Result<PocEvidence> },
}

pub struct Verification {
    pub outcome: FixOutcome,
    pub reason: &'static str,
    pub before: PocEvidence,
    pub after: PocEvidence,
}

/// Its methods block. An error means that there is no verdict: the sandbox failed, or the run was cancelled.
pub struct Runner<'a> {
    site: &'a Site,
    cancel: Cancel,
    on_progress: &'a (dyn Fn(Progress) + Sync),
    cores: usize,
    busy: (Mutex<usize>, Condvar),
}

/// A trial to make: its role, whether the target is blank, and its attempt.
type Order = (Role, bool, Option<usize>);

/// What is kept of a trial.
struct Done {
    facts: Facts,
    outputs: Vec<Output>,
    isolation: Isolation,
}

impl<'a> Runner<'a> {
    pub fn new(site: &'a Site, cancel: Cancel, on_progress: &'a (dyn Fn(Progress) + Sync)) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self { site, cancel, on_progress, cores, busy: Default::default() }
    }

    /// In the order of `pocs`.
    pub fn run(&self, pocs: &[Poc], source: &Source) -> Vec<Result<PocEvidence>> {
        self.spread(pocs.len(), |index| self.run_one(index, &pocs[index], source, |_| Purpose::Run))
    }

    pub fn verify(&self, pocs: &[Poc], before: &Source, after: &Source) -> Vec<Result<Verification>> {
        self.spread(pocs.len(), |index| {
            let before = self.run_one(index, &pocs[index], before, |_| Purpose::BeforeFix)?;
            let judged = |verdict| FixOutcome::of(before.receipt.verdict, verdict);
            let purpose =
                |verdict| Purpose::AfterFix { before: before.receipt.id.clone(), outcome: judged(verdict).0 };
            let after = self.run_one(index, &pocs[index], after, purpose)?;
            let (outcome, reason) = judged(after.receipt.verdict);
            Ok(Verification { outcome, reason, before, after })
        })
    }

    /// Calls `work` for each index below `count`, starting them in order, on a thread for each core.
    fn spread<T: Send>(&self, count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        thread::scope(|scope| {
            for _ in 0..self.cores.min(count) {
                scope.spawn(|| {
                    while let Some(index) =
                        Some(next.fetch_add(1, Ordering::Relaxed)).filter(|it| *it < count)
                    {
                        let result = work(index);
                        results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
                    }
                });
            }
        });
        let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Waits until fewer sandboxes run than there are cores, over all PoCs of the batch.
    fn on_a_core<T>(&self, work: impl FnOnce() -> T) -> T {
        let (count, freed) = &self.busy;
        let lock = || count.lock().unwrap_or_else(PoisonError::into_inner);
        *freed.wait_while(lock(), |busy| *busy >= self.cores).unwrap_or_else(PoisonError::into_inner) += 1;
        let result = work();
        *lock() -= 1;
        freed.notify_one();
        result
    }

    fn run_one(
        &self,
        index: usize,
        poc: &Poc,
        source: &Source,
        purpose: impl FnOnce(super::Verdict) -> Purpose,
    ) -> Result<PocEvidence> {
        let result = self.try_one(index, poc, source).map(|mut evidence| {
            evidence.receipt.purpose = purpose(evidence.receipt.verdict);
            let patch = source.patch.as_ref().map(|it| &it.content[..]);
            match self.site.store.as_ref().map(|it| it.file(&evidence.receipt, &evidence.outputs, poc, patch))
            {
                Some(Ok(folder)) => evidence.folder = Some(folder),
                Some(Err(error)) => {
                    evidence.receipt.notes.push(format!("No receipt was stored: {error:#}.").into())
                }
                None => {}
            }
            evidence
        });
        (self.on_progress)(Progress::Ran { poc: index, result: &result });
        result
    }

    fn try_one(&self, index: usize, poc: &Poc, source: &Source) -> Result<PocEvidence> {
        let (spec, started_at) = (&poc.spec, Timestamp::now());
        self.require_uncancelled()?;
        let proven = self.site.prove(spec, source)?;
        let sandbox =
            if self.site.accept_weaker_limits { proven.accept_weaker_limits() } else { proven.accept() }?;
        let (copies, files) = write_copies(poc, source, &self.site.target.root)?;
        let mut trials = Trials::new(sandbox, files, self.cancel.clone())?;
        // The trials have copies of their own, which are removed even after a kill.
        drop(copies);

        let all = orders(spec);
        (self.on_progress)(Progress::Trials { poc: index, done: 0, all: all.len() });
        let build = self.on_a_core(|| trials.build(spec.build.as_deref()))?;
        let build_trouble = build.as_ref().and_then(|phase| failure("the build", phase));
        let orders: Vec<_> =
            all.into_iter().filter(|(_, is_blank, _)| *is_blank || build_trouble.is_none()).collect();
        let (is_settled, ended) = (AtomicBool::new(false), AtomicUsize::new(0));
        let done = self.spread(orders.len(), |number| {
            let is_needless = || orders[number].2 > Some(1) && is_settled.load(Ordering::Relaxed);
            let done =
                self.on_a_core(|| (!is_needless()).then(|| make_trial(&trials, spec, orders[number])))?;
            is_settled.fetch_or(done.as_ref().map_or(true, |it| it.facts.is_decisive()), Ordering::Relaxed);
            let count = ended.fetch_add(1, Ordering::Relaxed) + 1;
            (self.on_progress)(Progress::Trials { poc: index, done: count, all: orders.len() });
            Some(done)
        });
        self.require_uncancelled()?;
        let done: Vec<Done> = done.into_iter().flatten().collect::<Result<_>>()?;

        let mut notes = source.notes.clone();
        let strength = strength(spec, &done, &mut notes);
        let (facts, outputs): (Vec<_>, Vec<_>) = done.into_iter().map(|it| (it.facts, it.outputs)).unzip();
        let judgement = judge(&spec.oracle.event(), build_trouble.as_deref(), &facts);
        let receipt = PocReceipt {
            format: FORMAT,
            id: ReceiptId::random(),
            fingerprint: spec.fingerprint.clone(),
            claim: spec.claim.clone(),
            path: poc.path.to_string_lossy().into(),
            digest: poc.digest.clone(),
            run: self.site.run.clone(),
            target: self.site.target.root.clone(),
            audited_commit: self.site.target.commit.clone(),
            revision: source.revision.clone(),
            patch: source.patch.as_ref().map(|it| text::sha256(&it.content)),
            purpose: Purpose::Run,
            notes,
            oracle: spec.oracle.kind(),
            verdict: judgement.verdict,
            strength,
            reason: judgement.reason.into(),
            deciding: judgement.deciding,
            trials: facts,
            proof: proven.proof().clone(),
            started_at,
            ended_at: Timestamp::now(),
        };
        tracing::info!(id = %receipt.id, verdict = %receipt.verdict, "ran a PoC at {}", receipt.place());
        let outputs = Outputs { build: build.map(|phase| Output::of("build", &phase)), trials: outputs };
        Ok(PocEvidence { receipt, outputs, folder: None })
    }

    fn require_uncancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            bail!("it was stopped");
        }
        Ok(())
    }
}

impl Site {
    pub fn settings(&self, spec: &Spec) -> Result<Settings, sandbox::Error> {
        let mut choices = self.choices.clone();
        choices.writable = Some(true);
        // A PoC behaves the same on every machine, whatever services its user starts by default.
        (choices.services.start, choices.services.only) = (spec.services.clone(), true);
        Settings::load(Some(&self.target.root), choices)
    }

    /// The sandbox that a PoC would get. It is cached, so asking first costs a run nothing.
    pub fn prove(&self, spec: &Spec, source: &Source) -> Result<Proven> {
        let mut settings = self.settings(spec)?;
        if let Some(checkout) = &source.checkout {
            settings = settings.mounting_copy(&checkout.path)?;
        }
        Ok(sandbox::prove(&settings, Attachment::Pipes, Freshness::Cached)?)
    }
}

/// The trials that can make a PoC invalid or inconclusive come before the later attempts.
fn orders(spec: &Spec) -> Vec<Order> {
    let attempt = |number| [(Role::Control, false, Some(number)), (Role::Attack, false, Some(number))];
    let witness = spec.witness.iter().map(|_| (Role::Witness, false, None));
    let blank = [(Role::Attack, true, None), (Role::Control, true, None)];
    attempt(1).into_iter().chain(witness).chain(blank).chain((2..=spec.attempts).flat_map(attempt)).collect()
}

/// The sandbox gets copies, so that an edit during the run changes nothing.
fn write_copies(poc: &Poc, source: &Source, target: &std::path::Path) -> Result<(Temporary, Files)> {
    let parent = env::temp_dir().canonicalize().context("cannot find the temporary directory")?;
    ensure!(!parent.starts_with(target), "TMPDIR lies in the target, where nothing is written");
    let write = || {
        let copies = Temporary::new(&parent)?;
        let [own, patched] = ["poc", "patched"].map(|name| copies.path().join(name));
        poc.files.write(&own)?;
        let patch = source.patch.as_deref();
        patch.iter().try_for_each(|it| it.changed.write(&patched))?;
        let files = Files {
            overlay: poc.has_overlay().then(|| own.join(OVERLAY)),
            poc: own,
            patched: patch.map(|_| patched),
            removed: patch.map(|it| it.removed.clone()).unwrap_or_default(),
        };
        std::io::Result::Ok((copies, files))
    };
    write().context("cannot copy the PoC")
}

fn make_trial(trials: &Trials, spec: &Spec, (role, is_blank, attempt): Order) -> Result<Done> {
    let step = match (role, &spec.witness) {
        (Role::Attack, _) => &spec.attack,
        (Role::Witness, Some(witness)) => witness,
        _ => &spec.control,
    };
    let trial = Trial {
        is_blank,
        setup: spec.setup.clone(),
        serve: spec.serve.clone(),
        step: step.clone(),
        observe: spec.observe.clone(),
        secret: random_secret(),
        token: random_secret(),
        step_time: if let Oracle::Hang(time) = spec.oracle { Some(time) } else { None },
        memory: if let Oracle::Memory(size) = spec.oracle { Some(size) } else { None },
    };
    let report = trials.run(&trial)?;
    let sign = spec.oracle.sign(&trial, &report);
    let is_unread = sign.is_none() && spec.oracle.watched(&trial, &report).is_some_and(|phase| phase.cut);
    let trouble = trouble(&trial, &report)
        .or_else(|| is_unread.then(|| "the output was too long to read whole".into()));
    let exit_code = report.step.as_ref().and_then(|it| it.status).map(|it| it.code());
    let phases = [
        ("setup", &report.setup),
        ("serve", &report.serve),
        (&*role.to_string(), &report.step),
        ("observe", &report.observe),
    ]
    .map(|(name, phase)| phase.as_ref().map(|phase| Output::of(name, phase)));
    let mut outputs: Vec<_> = phases.into_iter().flatten().collect();
    outputs.extend(report.failure.map(|text| Output {
        name: "sandbox".into(),
        exit_code: Some(sandbox::FAILURE_STATUS),
        elapsed_ms: 0,
        text: text.into(),
    }));
    let facts = Facts { role, blank: is_blank, attempt, sign, exit_code, trouble: trouble.map(Into::into) };
    Ok(Done { facts, outputs, isolation: report.isolation })
}

/// What went wrong around the step, as a clause.
fn trouble(trial: &Trial, report: &Report) -> Option<String> {
    let failed = |name, phase: &Option<Phase>| failure(name, phase.as_ref()?);
    let unopened = trial.serve.as_ref().filter(|_| !report.port_opened).map(|serve| {
        let ended = report.serve.as_ref().and_then(|it| Some((it.status?.code(), last_line(it))));
        let how = ended.map(|(code, line)| format!(": serve exited {code}{line}")).unwrap_or_default();
        format!("port {} never opened{how}", serve.port)
    });
    let unrun = |name: &str, is_due: bool, phase: &Option<Phase>| {
        (is_due && phase.is_none()).then(|| format!("{name} did not run"))
    };
    (report.failure.as_ref().map(|it| it.lines().next().unwrap_or_default().to_owned()))
        .or_else(|| report.limit.map(|limit| format!("the {limit} limit was reached")))
        .or_else(|| failed("setup", &report.setup))
        .or(unopened)
        .or_else(|| unrun("the step", true, &report.step))
        .or_else(|| failed("observe", &report.observe))
        .or_else(|| unrun("observe", trial.observe.is_some(), &report.observe))
}

fn failure(name: &str, phase: &Phase) -> Option<String> {
    match phase.status.map(|it| it.code()) {
        Some(0) => None,
        Some(code) => Some(format!("{name} exited {code}{}", last_line(phase))),
        None => Some(format!("{name} did not end")),
    }
}

/// " (its last line)", which usually names the cause.
fn last_line(phase: &Phase) -> String {
    let output = String::from_utf8_lossy(&phase.output);
    let line = output.lines().map(str::trim).rfind(|line| !line.is_empty());
    line.map(|line| format!(" ({})", text::shorten(line, MAX_CAUSE_CHARACTERS))).unwrap_or_default()
}

fn strength(spec: &Spec, done: &[Done], notes: &mut Vec<UntrustedText>) -> Strength {
    let refusal = done.iter().find_map(|it| match &it.isolation {
        Isolation::Unavailable(why) => Some(why),
        _ => None,
    });
    notes.extend(refusal.map(|why| format!("The step could not be isolated: {why}.").into()));
    match spec.oracle {
        Oracle::Match(_) if spec.observe.is_none() => Strength::SelfReported,
        _ if spec.serve.is_some() && refusal.is_none() => Strength::Isolated,
        _ => Strength::InProcess,
    }
}
