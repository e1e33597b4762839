//! What changed between two readings of a run, in words.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::findings::{Finding, Findings, VerdictKind};
use super::ledger::{Ledger, Unit, UnitStatus};
use super::metadata::RunState;
use super::phase::Phase;
use super::{Run, layout};
use crate::base::text::{self, UntrustedText, count};

/// A burst of one kind of change is reported as one line past this many.
const MAX_LISTED_SINGLY: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct News {
    pub kind: NewsKind,
    /// One safe line.
    pub text: String,
    pub subject: Option<Subject>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewsKind {
    Phase,
    Ended,
    Stalled,
    /// The agent has stopped at a limit of usage or cost.
    Limit,
    Warning,
    Unit(UnitStatus),
    Record(VerdictKind),
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Unit(UntrustedText),
    Record(UntrustedText),
    Agent(UntrustedText),
    Subagent(UntrustedText),
    File(PathBuf),
}

/// Remembers the last ledger and records that existed, so that a file which is deleted and written
/// again is compared with what it held before.
pub struct Reporter {
    ledger: Option<Arc<Ledger>>,
    findings: Option<Arc<Findings>>,
    phase: Phase,
    state: Option<RunState>,
}

impl News {
    pub fn general(kind: NewsKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), subject: None }
    }
}

impl Reporter {
    pub fn new(run: &Run) -> Self {
        let (ledger, findings) = (run.contents.ledger.content.clone(), run.contents.findings.content.clone());
        Self { ledger, findings, phase: run.phase().phase, state: run.state() }
    }

    pub fn report(&mut self, before: &Run, now: &Run) -> Vec<News> {
        let mut news = Vec::new();
        let inference = now.phase();
        if std::mem::replace(&mut self.phase, inference.phase) != inference.phase {
            let text = format!("phase {}, {}: {}", inference.phase as u8, inference.phase, inference.basis);
            news.push(News::general(NewsKind::Phase, text));
        }
        news.extend(summarize_bursts(files(before, now), "file"));
        let new_agents =
            now.agents().iter().filter(|agent| before.agent(&agent.id).is_none()).map(|agent| News {
                kind: NewsKind::Other,
                text: format!("agent {} appeared", agent.id),
                subject: Some(Subject::Agent(agent.id.clone())),
            });
        news.extend(summarize_bursts(new_agents.collect(), "agent"));
        if let Some((old, new)) = advance(&mut self.ledger, &now.contents.ledger.content) {
            news.extend(summarize_bursts(units(old.as_deref(), &new), "unit"));
        }
        if let Some((old, new)) = advance(&mut self.findings, &now.contents.findings.content) {
            news.extend(summarize_bursts(records(old.as_deref(), &new), "record"));
        }
        if let Some(state) = now.state().filter(|state| self.state.replace(*state) != Some(*state)) {
            let kind = if state.has_ended() { NewsKind::Ended } else { NewsKind::Other };
            news.push(News::general(kind, format!("the run is {state}")));
        }
        news
    }
}

/// The earlier and the new content, if there is new content.
fn advance<T>(last: &mut Option<Arc<T>>, now: &Option<Arc<T>>) -> Option<(Option<Arc<T>>, Arc<T>)> {
    let now = now.as_ref().filter(|now| !last.as_ref().is_some_and(|last| Arc::ptr_eq(last, now)))?;
    Some((last.replace(Arc::clone(now)), Arc::clone(now)))
}

/// Replaces each long burst of one kind with a count. Confirmed findings are always listed one by one: they are
/// what the operator is waiting for.
fn summarize_bursts(news: Vec<News>, noun: &str) -> Vec<News> {
    let mut groups: Vec<Vec<News>> = Vec::new();
    for item in news {
        match groups.iter_mut().find(|group| group[0].kind == item.kind) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    let describe = |group: Vec<News>| {
        let what = match group[0].kind {
            _ if group.len() <= MAX_LISTED_SINGLY => return group,
            NewsKind::Record(VerdictKind::Confirmed) => return group,
            NewsKind::Unit(status) => status.label(),
            NewsKind::Record(verdict) => format!("recorded as {}", verdict.label()),
            _ => "changed".into(),
        };
        vec![News::general(group[0].kind, format!("{} {what}", count(group.len(), noun)))]
    };
    groups.into_iter().flat_map(describe).collect()
}

fn files(before: &Run, now: &Run) -> Vec<News> {
    if before.inventory() == now.inventory() {
        return Vec::new();
    }
    let paths = |run: &Run| -> std::collections::BTreeSet<PathBuf> {
        // Other files come and go as temporary copies.
        let is_news = |path: &PathBuf| {
            path.starts_with(layout::AGENTS) || layout::FILES.iter().any(|name| path == Path::new(name))
        };
        run.inventory().files.iter().map(|file| file.path.clone()).filter(is_news).collect()
    };
    let (old, new) = (paths(before), paths(now));
    let describe = |path: &PathBuf| News {
        kind: NewsKind::Other,
        text: format!("{} {}", text::path(path), if new.contains(path) { "written" } else { "removed" }),
        subject: Some(Subject::File(path.clone())),
    };
    old.symmetric_difference(&new).map(describe).collect()
}

fn units(old: Option<&Ledger>, new: &Ledger) -> Vec<News> {
    let news_for = |unit: &Unit, kind, what: String| News {
        kind,
        text: format!("unit {what}: {}", unit.name()),
        subject: Some(Subject::Unit(unit.id.clone())),
    };
    let changed = new.units.iter().filter_map(|unit| {
        let earlier = old.and_then(|old| old.unit(&unit.id));
        if earlier.is_none_or(|earlier| earlier.status() != unit.status()) {
            return Some(news_for(unit, NewsKind::Unit(unit.status()), unit.status().label()));
        }
        let added = unit.work.checks.get(earlier?.work.checks.len()..)?.last()?;
        let checker = added.agent.as_ref().map_or("an agent".into(), UntrustedText::to_string);
        Some(news_for(unit, NewsKind::Other, format!("checked by {checker}")))
    });
    let dropped = old.iter().flat_map(|old| &old.units).filter(|unit| new.unit(&unit.id).is_none());
    changed.chain(dropped.map(|unit| news_for(unit, NewsKind::Other, "removed".into()))).collect()
}

fn records(old: Option<&Findings>, new: &Findings) -> Vec<News> {
    let news_for = |record: &Finding, kind, what: String| News {
        kind,
        text: format!("{what}: {}", record.title),
        subject: Some(Subject::Record(record.fingerprint.clone())),
    };
    let noun = |record: &Finding| if record.is_lead() { "lead" } else { "record" };
    let changed = new.records.iter().filter_map(|record| {
        let verdict = NewsKind::Record(record.kind());
        match old.and_then(|old| old.get(&record.fingerprint)) {
            None if record.is_lead() => Some(news_for(record, verdict, "new lead".into())),
            None => Some(news_for(record, verdict, record.verdict_label())),
            Some(earlier) if earlier.kind() != record.kind() => {
                Some(news_for(record, verdict, format!("{} {}", noun(earlier), record.verdict_label())))
            }
            Some(earlier) if earlier.excerpt.text == record.excerpt.text => None,
            Some(earlier) => (serde_json::to_vec(earlier).ok() != serde_json::to_vec(record).ok())
                .then(|| news_for(record, NewsKind::Other, format!("{} revised", noun(record)))),
        }
    });
    let dropped =
        old.iter().flat_map(|old| &old.records).filter(|record| new.get(&record.fingerprint).is_none());
    changed
        .chain(dropped.map(|record| news_for(record, NewsKind::Other, format!("{} removed", noun(record)))))
        .collect()
}
