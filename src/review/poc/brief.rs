//! The text that asks a coding agent to write a record's PoC.

use std::path::Path;

use anyhow::Result;

use super::store::folder_name;
use super::template::{agent_harnesses, fill};
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::source::Target;
use crate::base::log::LogError;
use crate::base::outline::Outline;
use crate::base::text;
use crate::sandbox::dependencies::Tested;

const MAX_RECORD_CHARACTERS: usize = 100_000;

/// `described` is the record's outline. The agent is told to work in a new folder below `workplace`.
pub fn brief(
    run: &Run,
    record: &Finding,
    described: &Outline,
    target: &Target,
    workplace: &Path,
) -> Result<String> {
    let quote = |word: &str| shell_words::quote(&text::one_line(word)).into_owned();
    let [folder, run_dir, root] =
        [&workplace.join(folder_name(&record.fingerprint)), &run.location.path, &target.root]
            .map(|path| quote(&path.to_string_lossy()));
    let commands = format!(
        "auditdeck poc new --target {root} --output {folder} -- {} {run_dir}\n\
         auditdeck poc run --target {root} --run {run_dir} {folder}\n\
         auditdeck poc add {folder} {run_dir}",
        quote(record.fingerprint.raw())
    );

    let mut facts = Outline::default();
    facts.field("Path", text::path(&target.root));
    facts.optional("Audited commit", target.commit.as_ref().map(ToString::to_string));
    let tested = Tested::load(&target.root).or_log("read the target's tests").unwrap_or_default();
    tested.passing().for_each(|command| facts.field("Tests that pass", command));
    tested.services.iter().for_each(|service| facts.field("They need the service", service.as_str()));
    for file in agent_harnesses(run, record) {
        facts.field("A script of the audit's", text::path(&run.location.path.join(file.path)));
    }
    let said = format!("{}\n{}", record.title, described.plain());
    let values = [
        ("COMMANDS", commands),
        ("TARGET", quoted(&facts.plain())),
        ("RECORD", quoted(&text::shorten(&said, MAX_RECORD_CHARACTERS))),
    ];
    fill(include_str!("brief.md"), &[], &values)
}

/// An indented code block, which nothing in it can end.
fn quoted(text: &str) -> String {
    text::visible(text).lines().map(|line| format!("    | {line}").trim_end().to_owned() + "\n").collect()
}
