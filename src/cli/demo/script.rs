//! What the sample audit writes, and when.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use crate::audit::run::Run;
use crate::audit::run::layout::*;
use crate::audit::run::locate::Finder;
use crate::review::export::{Export, Format, Options};
use crate::review::filter::Filter;
use crate::review::triage::Decisions;

const ESCAPED_IN_AN_ID: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Step {
    /// The pause before it.
    pub ticks: u32,
    files: Vec<(String, Content)>,
}

enum Content {
    Text(String),
    /// A report on the records that match this filter.
    Report(&'static str),
}

#[derive(Deserialize)]
struct UnitsFile {
    unit: Vec<Unit>,
}

#[derive(Deserialize)]
struct Unit {
    subsystem: String,
    surface: String,
    attack_class: String,
    wave: u32,
    status: Ending,
    result: String,
    artifact: Option<String>,
    #[serde(skip)]
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Covered,
    Candidate,
    Blocked,
    Deferred,
    OutOfScope,
    NotApplicable,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    #[default]
    Unplanned,
    Planned,
    Assigned,
    Reported,
    Verified,
}

impl Step {
    fn new(ticks: u32, path: &str, text: impl Into<String>) -> Self {
        Self { ticks, files: Vec::new() }.and(path, text)
    }

    fn and(mut self, path: &str, text: impl Into<String>) -> Self {
        self.files.push((path.into(), Content::Text(text.into())));
        self
    }

    fn start_agent(self, agent: &str) -> Self {
        self.and(&format!("{AGENTS}/{agent}/scratch/notes.txt"), "")
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(path, _)| path.as_str())
    }

    /// Writes the step's files, and returns the run as it is afterwards.
    pub fn play(&self, directory: &Path) -> anyhow::Result<Run> {
        let load = || Run::load(&Finder::new(directory.into(), None).location(directory));
        self.files.iter().try_for_each(|(path, content)| match content {
            Content::Text(text) => super::write(&directory.join(path), text),
            Content::Report(filter) => {
                let options = Options { filter: Filter::parse(filter), ..Options::default() };
                let (run, decisions) = (load(), Decisions::default());
                let export = Export::new(&run, &decisions, &options);
                super::write(&directory.join(path), &export.render(Format::Markdown)?.content)
            }
        })?;
        Ok(load())
    }
}

pub fn steps(target: &Path, commit: Option<String>) -> anyhow::Result<Vec<Step>> {
    let mut units = toml::from_str::<UnitsFile>(include_str!("../../../assets/demo/units.toml"))?.unit;
    let metadata = |status: &str, spent: Option<u32>| {
        json!({
            "run_id": "parcel-run-1", "repo": "parcel", "target": target.to_string_lossy(),
            "source_ref": {"commit": commit, "dirty": false}, "profile": "standard", "scope_paths": ["."],
            "budget": 26, "agents_spent": spent, "execution_policy": "sandboxed-source-and-local-only",
            "run_status": status,
        })
        .to_string()
    };
    let mut steps = vec![
        Step::new(0, METADATA, metadata("in_progress", None)),
        Step::new(2, ARCHITECTURE, include_str!("../../../assets/demo/architecture.md")),
    ];
    for wave in [1, 2] {
        hunt(wave, &mut units, &mut steps);
    }
    for index in 0..units.len() {
        if units[index].status == Ending::Candidate {
            units[index].progress = Progress::Verified;
            let (step, unit) = (Step::new(1, LEDGER, ledger(&units)), &units[index]);
            let evidence = unit.artifact_path().zip(unit.artifact.as_ref());
            steps.push(
                evidence
                    .into_iter()
                    .fold(step.start_agent(&unit.verifier()), |step, (path, text)| step.and(&path, text)),
            );
        }
    }
    steps.push(Step::new(2, FINDINGS, include_str!("../../../assets/demo/findings.json")));
    steps.extend(["final-1", "final-2"].map(|agent| Step { ticks: 4, files: Vec::new() }.start_agent(agent)));
    steps.push(Step::new(4, METADATA, metadata("complete", Some(21))));
    let details = [(FINDINGS_DETAIL, "verdict:confirmed"), (NEEDS_VALIDATION, "verdict:lead")];
    steps.push(Step {
        ticks: 2,
        files: details.map(|(path, filter)| (path.into(), Content::Report(filter))).into(),
    });
    steps.push(Step::new(1, REPORT, include_str!("../../../assets/demo/REPORT.md")));
    Ok(steps)
}

fn hunt(wave: u32, units: &mut [Unit], steps: &mut Vec<Step>) {
    let of_wave: Vec<usize> = (0..units.len()).filter(|index| units[*index].wave == wave).collect();
    for &index in &of_wave {
        units[index].progress = if units[index].is_hunted() { Progress::Planned } else { Progress::Reported };
    }
    steps.push(Step::new(2, LEDGER, ledger(units)));
    let mut hunted: Vec<usize> = of_wave.into_iter().filter(|index| units[*index].is_hunted()).collect();
    hunted.iter().for_each(|&index| units[index].progress = Progress::Assigned);
    steps.push(
        hunted.iter().fold(Step::new(2, LEDGER, ledger(units)), |step, &index| {
            step.start_agent(&units[index].hunter())
        }),
    );
    // The hunters work side by side, so their results interleave.
    hunted.sort_by_key(|index| index % 4);
    for index in hunted {
        units[index].progress = Progress::Reported;
        steps.push(Step::new(1, LEDGER, ledger(units)));
    }
}

fn ledger(units: &[Unit]) -> String {
    let mut planned: Vec<&Unit> = units.iter().filter(|unit| unit.progress > Progress::Unplanned).collect();
    planned.sort_by_key(|unit| unit.id());
    format!("[\n{}\n]\n", planned.iter().map(|unit| unit.json()).collect::<Vec<_>>().join(",\n"))
}

impl Unit {
    fn is_hunted(&self) -> bool {
        matches!(self.status, Ending::Covered | Ending::Candidate | Ending::Blocked)
    }

    fn boundary(&self) -> &'static str {
        if matches!(self.subsystem.as_str(), "accounts" | "app") {
            "Anonymous to merchant"
        } else {
            "Merchant to service"
        }
    }

    fn id(&self) -> String {
        let references = [&self.surface, self.boundary(), &self.subsystem, &self.attack_class];
        references.map(|reference| utf8_percent_encode(reference, ESCAPED_IN_AN_ID).to_string()).join("::")
    }

    fn hunter(&self) -> String {
        format!("hunter-{}{}", if self.wave == 1 { "" } else { "w2-" }, self.subsystem)
    }

    fn verifier(&self) -> String {
        format!("verifier-{}", self.subsystem)
    }

    fn artifact_path(&self) -> Option<String> {
        self.artifact.as_ref().map(|_| format!("{AGENTS}/{}/{ARTIFACTS}/check.txt", self.verifier()))
    }

    fn json(&self) -> String {
        let paths = [format!("parcel/{}.py", self.subsystem)];
        let check = |agent: String, invariant: String, result: &str, artifact: Option<String>| {
            let method = if artifact.is_some() { "local" } else { "source" };
            json!({"agent_id": agent, "reviewed_paths": paths, "invariant": invariant, "method": method,
                   "result": result, "artifact": artifact})
        };
        let (is_reported, is_candidate) =
            (self.progress >= Progress::Reported, self.status == Ending::Candidate);
        let finding =
            if is_candidate { format!("It does not hold: {}.", self.result) } else { self.result.clone() };
        let invariant = format!("{} is sound against {}.", self.surface, self.attack_class.to_lowercase());
        let hunters =
            (is_reported && self.is_hunted()).then(|| check(self.hunter(), invariant, &finding, None));
        let verifiers = (self.progress == Progress::Verified).then(|| {
            let result = if self.artifact.is_some() {
                "Reproduced on dummy data."
            } else {
                "Judged from source alone."
            };
            check(self.verifier(), format!("Try to refute {}", self.result), result, self.artifact_path())
        });
        let checks: Vec<_> = hunters.into_iter().chain(verifiers).collect();
        let result_if = |holds: bool| Vec::from_iter((is_reported && holds).then_some(&self.result));
        let unit = json!({
            "coverage_id": self.id(),
            "canonical_refs": {"surface": self.surface, "boundary": self.boundary(), "subsystem": self.subsystem,
                               "attack_class": self.attack_class},
            "surface": self.surface, "boundary": self.boundary(), "subsystem": self.subsystem,
            "attack_class": self.attack_class, "starting_paths": paths, "ordinary_attack_class_block": null,
            "selected_companion_blocks": [], "excluded_blocks": [], "prior_status": "none", "attempts": [],
            "wave": self.wave,
            "status": match self.progress {
                Progress::Unplanned | Progress::Planned => json!("planned"),
                Progress::Assigned => json!("in_progress"),
                Progress::Reported | Progress::Verified => json!(self.status),
            },
            "agent_id": (self.is_hunted() && self.progress >= Progress::Assigned).then(|| self.hunter()),
            "reviewed_paths": if checks.is_empty() { &paths[..0] } else { &paths[..] },
            "local_checks": checks,
            "result_fingerprints": result_if(is_candidate),
            "unresolved": result_if(!is_candidate && self.status != Ending::Covered),
        });
        format!("{unit:#}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::run::phase::Phase;
    use crate::audit::validate::Checker;
    use crate::cli::demo::{TARGET, write};
    use crate::review::session::Session;
    use crate::testing::Workspace;

    #[test]
    fn the_demo_passes_through_every_phase_and_ends_as_a_sound_run() {
        let workspace = Workspace::new();
        let target = workspace.path.join("parcel");
        TARGET.iter().for_each(|(path, source)| write(&target.join(path), source).unwrap());
        let mut phases = Vec::new();
        for step in steps(&target, None).unwrap() {
            step.play(&workspace.at("parcel/run-1")).unwrap();
            let run = workspace.run("parcel/run-1");
            assert_eq!(run.problems().count(), 0);
            phases.push(run.phase().phase);
        }
        phases.dedup();
        assert_eq!(phases, <Phase as strum::IntoEnumIterator>::iter().collect::<Vec<_>>());

        let run = workspace.run("parcel/run-1");
        assert_eq!((run.records().len(), run.candidates.len(), run.agents().len()), (9, 0, 15));
        for citation in run.records().iter().flat_map(|record| record.citations()) {
            let file = citation.file.as_ref().unwrap().raw();
            let (_, source) = TARGET.iter().find(|(path, _)| *path == file).unwrap();
            assert!(!source.lines().nth(citation.line.unwrap() as usize - 1).unwrap().is_empty());
        }
        let session = Session { finder: workspace.finder(), data: None, chosen_target: None };
        assert_eq!(Checker::default().check(&run, &session.target(&run)).items, []);
    }
}
