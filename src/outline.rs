//! Records and units laid out for people, once: the screen, plain text and Markdown all render these.

use crate::compare::Comparison;
use crate::run::Run;
use crate::run::findings::{Citation, Confirmation, Finding, Verdict};
use crate::run::layout::{FINDINGS, LEDGER};
use crate::run::ledger::{Unit, Work};
use crate::run::reading::Extra;
use crate::run::status::{Status, UnitCounts};
use crate::text::{Prose, count};
use crate::triage::{Decisions, Settler};

/// Labels and texts are all untrusted; each renderer makes them safe in its own way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Heading(Prose),
    Text(Prose),
    /// A short label and its value.
    Field(Prose, Prose),
    /// A line that introduces, and the text below it.
    Item(Prose, Prose),
    Code(Prose),
    Warning(Prose),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline(pub Vec<Part>);

/// Whether to include working payloads, which a file that is handed on would spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payloads {
    Shown,
    Withheld,
}

impl Outline {
    pub fn heading(&mut self, heading: impl Into<Prose>) {
        self.0.push(Part::Heading(heading.into()));
    }

    pub fn text(&mut self, text: impl Into<Prose>) {
        self.0.push(Part::Text(text.into()));
    }

    pub fn field(&mut self, label: impl Into<Prose>, value: impl Into<Prose>) {
        self.0.push(Part::Field(label.into(), value.into()));
    }

    pub fn item(&mut self, label: impl Into<Prose>, text: impl Into<Prose>) {
        self.0.push(Part::Item(label.into(), text.into()));
    }

    pub fn warning(&mut self, text: impl Into<Prose>) {
        self.0.push(Part::Warning(text.into()));
    }

    pub fn optional(&mut self, label: &str, value: Option<impl Into<Prose>>) {
        value.into_iter().for_each(|value| self.field(label, value));
    }

    pub fn list(&mut self, label: &str, values: &[Prose]) {
        let joined = values.iter().map(Prose::raw).collect::<Vec<_>>().join(", ");
        self.optional(label, (!values.is_empty()).then_some(joined));
    }

    /// A heading over whatever `fill` adds, unless that is nothing.
    pub fn section(&mut self, heading: &str, fill: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        fill(self);
        if self.0.len() > start {
            self.0.insert(start, Part::Heading(heading.into()));
        }
    }

    fn passage(&mut self, heading: &str, text: Option<&Prose>) {
        self.section(heading, |section| text.into_iter().for_each(|text| section.text(text.clone())));
    }

    pub fn extras(&mut self, extras: &[Extra]) {
        self.section("Other fields", |section| {
            extras.iter().for_each(|extra| section.field(extra.name.clone(), extra.value.clone()));
        });
    }

    pub fn then(mut self, next: Self) -> Self {
        self.0.extend(next.0);
        self
    }

    /// Safe plain text.
    pub fn plain(&self) -> String {
        let indented = |text: &Prose, by: &str| text.paragraphs().replace('\n', &format!("\n{by}"));
        let line = |part: &Part| match part {
            Part::Heading(heading) => format!("\n{heading}\n"),
            Part::Text(text) => format!("  {}\n", indented(text, "  ")),
            Part::Field(label, value) => format!("  {label}: {}\n", indented(value, "    ")),
            Part::Item(label, text) if text.is_blank() => format!("  {label}\n"),
            Part::Item(label, text) => format!("  {label}\n    {}\n", indented(text, "    ")),
            Part::Code(code) => format!("    | {}\n", indented(code, "    | ")),
            Part::Warning(text) => format!("  ! {}\n", indented(text, "    ")),
        };
        self.0.iter().map(line).collect()
    }
}

fn build(fill: impl FnOnce(&mut Outline)) -> Outline {
    let mut outline = Outline::default();
    fill(&mut outline);
    outline
}

/// How far a run is, what it has found, and how much of that is decided.
pub fn status(run: &Run, decisions: &Decisions) -> Outline {
    let mut outline = counts(&Status::of(run), &run.state_label());
    outline.optional("Leads", leads(run, decisions));
    outline.field("Agents", run.spending().summary());
    outline
}

pub fn counts(status: &Status, state: &str) -> Outline {
    fn tally(counts: impl Iterator<Item = (usize, String)>) -> Option<String> {
        let present: Vec<_> =
            counts.filter(|(count, _)| *count > 0).map(|(count, label)| format!("{count} {label}")).collect();
        (!present.is_empty()).then(|| present.join(", "))
    }
    let unknown = |file| format!("unknown: no readable {file}");
    build(|outline| {
        outline.field("State", state);
        outline.optional("Because", status.run.incomplete_reason.clone());
        status.problems.iter().for_each(|problem| outline.warning(problem.to_string()));
        outline.field(
            "Phase",
            format!("{} of 6, {} ({})", status.phase.number, status.phase.name, status.phase.basis),
        );
        outline.field("Coverage", status.units.as_ref().map_or_else(|| unknown(LEDGER), UnitCounts::summary));
        outline.optional(
            "Units",
            tally(status.units.iter().flat_map(|it| &it.by_status).map(|(it, count)| (*count, it.label()))),
        );
        let verdicts = tally(status.findings.iter().flatten().map(|(it, count)| (*count, it.label().into())));
        outline.field(
            "Findings",
            status.findings.as_ref().map_or_else(|| unknown(FINDINGS), |_| verdicts.unwrap_or("none".into())),
        );
        outline.optional(
            "Confirmed",
            tally(status.severities.iter().flatten().rev().map(|(it, count)| (*count, it.to_string()))),
        );
        outline.optional(
            "Candidates",
            status.candidates.filter(|it| *it > 0).map(|it| format!("{it} in the ledger only")),
        );
    })
}

/// "12 of 28 decided, 41 blockers; you can settle 9 alone". `None` without leads.
pub fn leads(run: &Run, decisions: &Decisions) -> Option<String> {
    run.leads().next()?;
    let progress = decisions.progress(run.leads()).map_or("decisions unknown".into(), |it| it.to_string());
    let blockers = count(run.leads().map(|lead| lead.blockers().len()).sum(), "blocker");
    let is_yours = |lead: &&Finding| {
        let decision = decisions.of(&lead.fingerprint);
        !decision.is_decided() && decision.settler(lead) == Settler::You
    };
    Some(match run.leads().filter(is_yours).count() {
        0 => format!("{progress}, {blockers}"),
        yours => format!("{progress}, {blockers}; you can settle {yours} alone"),
    })
}

/// A whole record, apart from its title.
pub fn record(record: &Finding, decisions: &Decisions, payloads: Payloads) -> Outline {
    let head = standing(record, decisions).then(blockers(record, decisions)).then(plan(record));
    head.then(substance(record, payloads)).then(history(record, decisions))
}

/// The skill's verdict and the operator's decision, each under its own name.
pub fn standing(record: &Finding, decisions: &Decisions) -> Outline {
    build(|outline| {
        outline.field("Fingerprint", record.fingerprint.clone());
        outline.field("Verdict", record.standing());
        outline.field("Decision", decisions.label(&record.fingerprint));
        let priority = decisions.of(&record.fingerprint).priority;
        outline.optional("Priority", priority.map(|priority| format!("{priority} (the operator's own)")));
    })
    .then(remarks(record, decisions))
}

/// The operator's note, and why their decision is stale.
pub fn remarks(record: &Finding, decisions: &Decisions) -> Outline {
    let decision = decisions.of(&record.fingerprint);
    build(|outline| {
        outline.optional("Note", decision.note.clone());
        if let Some(entry) = decision.deciding_entry().filter(|_| decision.is_stale()) {
            let reasons: Vec<String> = decision.stale.iter().map(ToString::to_string).collect();
            outline.warning(format!(
                "Stale: since the decision in {}, {}.",
                entry.run,
                reasons.join(" and ")
            ));
        }
    })
}

pub fn blockers(record: &Finding, decisions: &Decisions) -> Outline {
    let decision = decisions.of(&record.fingerprint);
    build(|outline| {
        outline.section("Blocked by (kinds guessed)", |section| {
            for (blocker, number) in record.blockers().iter().zip(1..) {
                let cleared = if decision.cleared.contains(&blocker.text) { " ✓ cleared" } else { "" };
                section.field(format!("{number} {}{cleared}", blocker.label()), blocker.text.clone());
                section.optional("  answer", decision.answers.get(&blocker.text).cloned());
            }
            if record.is_lead() && record.blockers().is_empty() {
                section.text("The record names no blocker.");
            }
        });
    })
}

pub fn plan(record: &Finding) -> Outline {
    let Some(plan) = record.plan() else { return Outline::default() };
    build(|outline| {
        outline.heading("Plan");
        outline.optional("local", plan.local.clone());
        outline.optional("owner", plan.deployment.clone());
        if plan.local.is_none() && plan.deployment.is_none() {
            outline.text("The record has no plan.");
        }
    })
}

/// What the record claims, and on what grounds.
pub fn substance(record: &Finding, payloads: Payloads) -> Outline {
    build(|outline| {
        outline.passage("Reason for rejection", record.rejection());
        outline.passage("Description", record.description.as_ref());
        let is_proven = matches!(record.verdict, Verdict::Confirmed(_));
        outline
            .passage(if is_proven { "Root cause" } else { "Claimed root cause" }, record.root_cause.as_ref());
        outline.section("Trace", |section| citations(section, &record.trace));
        outline.section("Evidence", |section| citations(section, &record.evidence));
        if let Some(confirmed) = record.confirmation() {
            confirmation(outline, confirmed, payloads);
        }
        // A field that we do not know may hold a payload too.
        if payloads == Payloads::Shown || record.kind() == crate::run::findings::VerdictKind::Unknown {
            outline.extras(&record.extras);
        }
    })
}

fn citations(outline: &mut Outline, citations: &[Citation]) {
    for (citation, number) in citations.iter().zip(1..) {
        let kind = citation.kind.as_ref().map(|kind| format!("{kind} ")).unwrap_or_default();
        let scope = citation.scope.as_ref().map(|scope| format!(" in {scope}")).unwrap_or_default();
        let label = format!("{number} {kind}{}{scope}", citation.location());
        outline.item(label, citation.description.clone().unwrap_or_default());
    }
}

fn confirmation(outline: &mut Outline, confirmed: &Confirmation, payloads: Payloads) {
    outline.passage("Intended behaviour", confirmed.intended_behavior.as_ref());
    outline.section("Rating", |section| {
        let ratings = [&confirmed.likelihood, &confirmed.impact, &confirmed.confidence];
        for (label, rating) in ["Likelihood", "Impact", "Confidence"].into_iter().zip(ratings) {
            section.optional(label, rating.as_ref().map(|rating| rating.summary()));
        }
    });
    outline.section("Conditions", |section| {
        for condition in &confirmed.conditions {
            let kind =
                condition.kind.as_ref().map_or("condition".into(), |kind| kind.raw().replace('_', " "));
            section.field(kind, condition.description.clone());
        }
    });
    let execution = &confirmed.execution;
    if payloads == Payloads::Shown {
        outline.section("Execution", |section| {
            section.optional("Attacker", execution.attacker_perspective.clone());
            for (instruction, number) in execution.instructions.iter().zip(1..) {
                section.field(format!("Step {number}"), instruction.clone());
            }
            section.optional("Observed", execution.observed_result.clone());
            section.optional("Expected, not observed", execution.expected_result.clone());
            for (payload, number) in execution.payloads.iter().zip(1..) {
                section.item(format!("Payload {number}"), "");
                section.0.push(Part::Code(payload.clone()));
            }
        });
    }
    outline.section("Remediation", |section| {
        confirmed.remediation.strategy.iter().for_each(|strategy| section.text(strategy.clone()));
        for change in &confirmed.remediation.code_changes {
            change.file_name.iter().for_each(|file| section.item(file.clone(), ""));
            section.0.push(Part::Code(change.fixed_code.clone()));
        }
    });
}

pub fn history(record: &Finding, decisions: &Decisions) -> Outline {
    build(|outline| {
        outline.section("History", |section| {
            for past in &decisions.of(&record.fingerprint).history {
                let (entry, undone) = (&past.entry, if past.undone { " (undone)" } else { "" });
                section.item(
                    format!("{}, {}, in {}{undone}", entry.when(), entry.who, entry.run),
                    entry.act.describe(),
                );
            }
        });
    })
}

/// A whole unit, apart from its name.
pub fn unit(unit: &Unit) -> Outline {
    build(|outline| {
        assignment(outline, &unit.work);
        outline.field("Subsystem", unit.subsystem.clone());
        outline.field("Boundary", unit.boundary.clone());
        outline.list("Starts at", &unit.starting_paths);
        outline.optional(
            "Earlier runs",
            unit.prior_status.as_ref().map(|status| status.raw().replace('_', " ")),
        );
        outline.section("Checks", |section| checks(section, &unit.work));
        for (attempt, number) in unit.attempts.iter().zip(1..) {
            outline.heading(format!("Earlier attempt {number}"));
            assignment(outline, &attempt.work);
            outline.optional("Reassigned", attempt.reason.clone());
            checks(outline, &attempt.work);
        }
        outline.extras(&unit.extras);
    })
}

pub fn unit_checks(unit: &Unit) -> Outline {
    build(|outline| checks(outline, &unit.work))
}

fn assignment(outline: &mut Outline, work: &Work) {
    let stated = work.status.as_ref().filter(|status| status.known().is_none());
    let stated = stated.map(|word| format!(" ({word})")).unwrap_or_default();
    let wave = work.wave.map(|wave| format!(", wave {wave}")).unwrap_or_default();
    outline.field("Status", format!("{}{stated}{wave}", work.status().label()));
    work.unresolved.iter().for_each(|reason| outline.field("Unresolved", reason.clone()));
    outline.optional("Owner", work.owner.clone());
    outline.list("Results", &work.fingerprints);
    outline.list("Reviewed", &work.reviewed_paths);
}

fn checks(outline: &mut Outline, work: &Work) {
    for (check, number) in work.checks.iter().zip(1..) {
        let agent = check.agent.as_ref().map(|agent| format!(" by {agent}")).unwrap_or_default();
        let method = check.method.as_ref().map(|method| format!("{method} ")).unwrap_or_default();
        let artifact = check.artifact.as_ref().map(|artifact| format!("Artifact: {artifact}"));
        let result = check.result.as_ref().map(|result| format!("→ {}", result.raw()));
        let lines = [check.invariant.as_ref().map(Prose::raw), result.as_deref(), artifact.as_deref()];
        outline.item(
            format!("{number} {method}check{agent}"),
            lines.into_iter().flatten().collect::<Vec<_>>().join("\n"),
        );
    }
}

/// What became of a record between two runs, and the best explanation that the files hold.
pub fn change(comparison: &Comparison, fingerprint: &Prose) -> Outline {
    build(|outline| {
        outline.optional("Reason", comparison.reason(fingerprint));
        for unit in comparison.rechecks(fingerprint) {
            outline.field("Rechecked in", format!("{} ({})", unit.name(), unit.status().label()));
            checks(outline, &unit.work);
        }
    })
}
