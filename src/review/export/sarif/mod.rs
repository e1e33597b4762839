//! SARIF 2.1.0. Most consumers show whatever they are given as a live problem, so by default only
//! real findings go out.

mod model;
mod result;

use std::path::{Path, PathBuf};

use model::*;

use super::{Export, facts};
use crate::audit::compare::Change;
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::run::ledger::UnitStatus;
use crate::audit::run::locate::subdirectories;
use crate::audit::run::metadata::RunState;
use crate::audit::run::status::Status;
use crate::base::text::{self, count};

const SCHEMA_URI: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// A record that goes into the log.
struct Chosen<'a> {
    record: &'a Finding,
    baseline_state: Option<BaselineState>,
    /// The earlier run that it is kept from, since nobody has rechecked it.
    kept_from: Option<String>,
}

pub fn write(export: &Export, remarks: &mut Vec<String>) -> serde_json::Result<String> {
    let run = export.run;
    let mut chosen = choose(export);
    let offered = chosen.len();
    chosen.retain(|Chosen { record, .. }| {
        export.options.all || facts::is_real(&export.decisions.assess(record))
    });
    chosen.sort_by_key(|chosen| &chosen.record.fingerprint);
    if chosen.len() < offered {
        let left_out = count(offered - chosen.len(), "record");
        remarks.push(format!("{left_out} left out as unconfirmed or dismissed (--all adds them)"));
    }
    let shortfalls = shortfalls(run);
    remarks.extend(
        shortfalls.iter().map(|why| format!("{why}; uploading it may close alerts that nobody rechecked")),
    );

    let rules = chosen.iter().map(|chosen| result::rule(export, chosen.record)).collect();
    let mut results: Vec<_> =
        chosen.iter().enumerate().map(|(index, it)| result::outcome(export, it, index)).collect();
    // If one result has suppressions, all must (§3.27.23).
    if results.iter().any(|result| result.suppressions.is_some()) {
        results.iter_mut().for_each(|result| _ = result.suppressions.get_or_insert_default());
    }
    let without_file =
        chosen.iter().filter(|it| result::primary_location(export, it.record).is_none()).count();
    if without_file > 0 {
        remarks.push(format!(
            "{} without a file inside the repository, placed at {} since GitHub requires one",
            count(without_file, "result"),
            result::FALLBACK_FILE
        ));
    }
    let notify = |why: &String| Notification { level: Level::Warning, message: result::message(why) };
    let analysis = Analysis {
        tool: Tool {
            driver: Driver { name: "auditdeck", semantic_version: env!("CARGO_PKG_VERSION"), rules },
        },
        automation_details: Automation { id: automation_id(export) },
        invocations: [Invocation {
            execution_successful: run.state() == Some(RunState::Complete),
            tool_execution_notifications: shortfalls.iter().map(notify).collect(),
        }],
        column_kind: "utf16CodeUnits",
        results,
        properties: RunProperties {
            commit: run.commit().cloned(),
            profile: run.metadata().and_then(|metadata| metadata.profile.as_ref()?.known()),
            coverage: Status::of(run).units,
        },
    };
    super::json::pretty(&Log { schema: SCHEMA_URI, version: "2.1.0", runs: [analysis] })
}

fn choose<'a>(export: &Export<'a>) -> Vec<Chosen<'a>> {
    let compared_fields =
        |it: &'a Finding| (it.kind(), it.severity(), it.place().and_then(|place| place.file.as_ref()));
    let current = export.records().into_iter().map(|record| {
        let kept_from = export.decisions.carried.get(&record.fingerprint).map(|it| it.since.to_string());
        let baseline_state = export.baseline.map(|baseline| match baseline.old.record(&record.fingerprint) {
            _ if kept_from.is_some() => BaselineState::Unchanged,
            None => BaselineState::New,
            Some(earlier) if compared_fields(earlier) == compared_fields(record) => BaselineState::Unchanged,
            Some(_) => BaselineState::Updated,
        });
        Chosen { record, baseline_state, kept_from }
    });
    let earlier = export.baseline.into_iter().flat_map(|baseline| {
        let admitted = baseline.old.records().iter().filter(|record| {
            export.admits(record, &baseline.old)
                && !export.decisions.carried.contains_key(&record.fingerprint)
        });
        admitted.filter_map(|record| match baseline.changes.get(&record.fingerprint)? {
            Change::Gone if export.options.absent => {
                Some(Chosen { record, baseline_state: Some(BaselineState::Absent), kept_from: None })
            }
            Change::NotRechecked if export.options.keep_unchecked => Some(Chosen {
                record,
                baseline_state: Some(BaselineState::Unchanged),
                kept_from: Some(baseline.old.directory_name()),
            }),
            _ => None,
        })
    });
    current.chain(earlier).collect()
}

/// Why the run is less than a full audit.
fn shortfalls(run: &Run) -> Vec<String> {
    let mut shortfalls = Vec::new();
    if run.state() != Some(RunState::Complete) {
        let reason = run.metadata().and_then(|metadata| metadata.incomplete_reason.as_ref());
        let reason = reason.map_or_else(|| run.state_label(), ToString::to_string);
        shortfalls.push(format!("the run is not known to be complete ({reason})"));
    }
    if run.metadata().is_some_and(|metadata| metadata.is_quick()) {
        shortfalls.push("the run used the quick profile".into());
    }
    shortfalls
}

/// GitHub replaces the alerts of the category, which is all before the last slash, so a scoped run gets its own.
fn automation_id(export: &Export) -> String {
    let run = export.run;
    let scope = run.metadata().into_iter().flat_map(|it| &it.scope);
    let mut scope: Vec<&str> = scope.map(|path| path.raw()).collect();
    scope.sort_unstable();
    let category = match is_scoped(export, &scope) && !export.options.keep_unchecked {
        true => format!("/scope-{}", &text::sha256(scope.join("\n"))[..8]),
        false => String::new(),
    };
    let name = Some(&export.decisions.repository.name).filter(|name| !name.is_blank()).unwrap_or(&run.repo);
    format!("security-audit/{name}{category}/{}", run.directory_name())
}

/// A list of paths may name the whole target. It counts as that only where the target shows it to be so,
/// since the wrong category closes alerts that nobody rechecked.
fn is_scoped(export: &Export, scope: &[&str]) -> bool {
    let identity = &export.decisions.repository.identity;
    let trimmed = |path: &&str| {
        // A model may add a remark, as in ". (whole repository)".
        let path = path.split(" (").next().unwrap_or(path);
        path.trim_start_matches("./").trim_end_matches(['/', '*']).to_owned()
    };
    let scope: Vec<String> = scope.iter().map(trimmed).collect();
    let is_target = |path: &String| {
        ["", ".", "all"].contains(&path.as_str())
            || identity.recorded_target.as_ref().is_some_and(|it| it.raw() == path)
    };
    if scope.is_empty() || scope.iter().any(is_target) {
        return false;
    }
    let is_left_out = |directory: &PathBuf| {
        let name = directory.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.')
            && !export.run.location.path.starts_with(directory)
            && !scope.iter().any(|it| *it == name)
    };
    export.run.units().iter().any(|unit| unit.status() == UnitStatus::OutOfScope)
        || identity
            .directory
            .as_ref()
            .is_none_or(|it| subdirectories(Path::new(it.path.raw())).iter().any(is_left_out))
}
