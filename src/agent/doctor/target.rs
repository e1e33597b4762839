//! Checks the target: its dependencies, and any files in it that configure an agent.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::IgnoredAny;

use super::{Outcome, Target, abbreviated_list, quoted};
use crate::base::{files, text};
use crate::sandbox::dependencies::Prepared;
use crate::sandbox::network::routes::Routes;
use crate::sandbox::prepare::{Change, Plan, PlanOptions};
use crate::sandbox::{AGENT_HOOKS, Ecosystem, Proof};

const MAX_ENTRIES: usize = 100;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// Keys of an agent's settings that name programs, or that switch safeguards off.
const DANGEROUS_KEYS: &[&str] =
    &["hooks", "disableAllHooks", "mcpServers", "apiKeyHelper", "statusLine", "env", "permissions"];

pub fn dependencies(target: &Target, proof: Option<&Proof>) -> Outcome {
    let plan = match Plan::of(&target.root, &PlanOptions::default(), &Routes::default(), None) {
        Ok(plan) => plan,
        Err(error) => return Outcome::unevaluated(format!("{error:#}"), "Fix that."),
    };
    let (mut good, mut lacking, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    for (ecosystem, change) in &plan.changes {
        let is_withheld = proof.is_some_and(|it| it.dependencies.iter().all(|it| it.ecosystem != *ecosystem));
        match (Prepared::load(&target.root, *ecosystem), change) {
            (Some(Ok(prepared)), _) => match prepared.changed_in(&target.root).first() {
                Some(lock) => lacking.push(format!("{} has changed since it was prepared", text::path(lock))),
                None if !prepared.record.missing.is_empty() => {
                    lacking.extend(prepared.record.missing.iter().map(|it| text::one_line(it).into_owned()))
                }
                None if is_withheld => unknown.push(format!("{ecosystem} is prepared, but not mounted")),
                None => good.push(format!("{ecosystem} is prepared")),
            },
            (Some(Err(cause)), _) => lacking.push(format!("{cause:#}")),
            (None, Change::Fetch { recipe, .. }) if !recipe.has_packages => {
                good.push(format!("{ecosystem} needs nothing"));
            }
            (None, Change::Fetch { recipe, .. })
                if recipe.locks.first().is_some_and(|lock| is_vendored(target, *ecosystem, &lock.path)) =>
            {
                good.push(format!("{ecosystem} has its packages in the target"));
            }
            (None, Change::Impossible(cause)) => unknown.push(cause.clone()),
            (None, _) => lacking.push(format!("{ecosystem} is not prepared")),
        }
    }
    if !lacking.is_empty() {
        Outcome::fail(lacking.join("; "), "The sandbox has no network, so fetch them first:")
            .run(format!("auditdeck sandbox prepare {}", quoted(&target.root)))
    } else if !unknown.is_empty() {
        let fix = "See docs/guides/prepare.md, or put what the tests need in the sandbox's toolchain.";
        Outcome::unevaluated(unknown.join("; "), fix)
    } else if good.is_empty() {
        Outcome::pass(format!("it has no manifest of {}", Ecosystem::titles()))
    } else {
        Outcome::pass(good.join("; "))
    }
}

fn is_vendored(target: &Target, ecosystem: Ecosystem, lock: &Path) -> bool {
    ecosystem
        .definition()
        .vendor_dir
        .is_some_and(|name| target.directory.subdirectory(lock.with_file_name(name)).is_ok())
}

pub fn agent_files(target: &Target) -> Outcome {
    let mut found = Vec::new();
    for path in target.inventory.paths().filter(|path| AGENT_HOOKS.iter().any(|name| path.ends_with(name))) {
        match target.directory.subdirectory(path).and_then(|directory| directory.entries(MAX_ENTRIES)) {
            Ok(entries) => found.extend(entries.iter().map(|(name, _)| path.join(name))),
            Err(_) => found.push(path.to_owned()),
        }
    }
    found.retain(|path| !path.ends_with("CLAUDE.md"));
    if found.is_empty() {
        return Outcome::pass("it holds no hooks or settings for an agent");
    }
    let described: Vec<_> = found.iter().map(|path| describe(target, path)).collect();
    Outcome::fail(
        format!(
            "an agent started in the target would use these on the host: {}",
            abbreviated_list(&described)
        ),
        "Read them. Unless they are your own, audit a clone from which you have deleted them.",
    )
}

fn describe(target: &Target, path: &Path) -> String {
    let content = target.directory.read(path, MAX_SETTINGS_BYTES).map(files::decode).map(|it| it.text);
    let keys: BTreeMap<String, IgnoredAny> =
        serde_json::from_str(&content.unwrap_or_default()).unwrap_or_default();
    let dangerous: Vec<_> = DANGEROUS_KEYS.iter().copied().filter(|key| keys.contains_key(*key)).collect();
    let sets = if dangerous.is_empty() { String::new() } else { format!(" (sets {})", dangerous.join(", ")) };
    text::path(path) + &sets
}
